"""An HTTP receiver on a free loopback port. It appends a line of JSON to ./received for each POST.

receiver.py json     takes JSON
receiver.py otlp     takes OTLP's protobuf, and decodes it with the official definitions
receiver.py mute     takes JSON, and never answers
receiver.py absent   refuses connections, and keeps its port for a server that sets SO_REUSEADDR
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

mode = sys.argv[1]
if mode == "otlp":
    from otlp import decode

writing = threading.Lock()
never = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            body = decode(self.path, data) if mode == "otlp" else json.loads(data)
        except Exception as error:
            body = {"error": repr(error)}
        headers = {name.lower(): value for name, value in self.headers.items()}
        with writing, open("received", "a") as file:
            file.write(json.dumps({"path": self.path, "headers": headers, "body": body}) + "\n")
        if mode == "mute":
            never.wait()
        self.send_response(200)
        self.send_header("Content-Type", self.headers["Content-Type"])
        self.send_header("Content-Length", "0")
        self.end_headers()


open("received", "a").close()
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
server.server_bind()
if mode != "absent":
    server.server_activate()
print(f"Listening on 127.0.0.1:{server.server_port}", flush=True)
never.wait() if mode == "absent" else server.serve_forever()
