// node front.js FOLDER: serves a chdb database on loopback, with as much of ClickHouse's HTTP interface as gpuvet uses.
const fs = require("node:fs");
const http = require("node:http");
const { buffer } = require("node:stream/consumers");
const { Session } = require("chdb");

const folder = process.argv[2];
const session = new Session(folder);

async function answer(request, body) {
  const settings = new URL(request.url, "http://localhost").searchParams;
  let sql = settings.get("query");
  if (sql) {
    // chdb takes no binary rows with a statement.
    fs.writeFileSync(`${folder}/rows`, body);
    sql = sql.replace(" FORMAT ", ` FROM INFILE '${folder}/rows' FORMAT `);
  }
  for (const [name, value] of settings) {
    if (name !== "query" && name !== "wait_end_of_query") session.query(`SET ${name} = ${value}`);
  }
  return (await session.queryAsync(sql ?? body.toString(), { format: "RowBinary" })).bytes();
}

// A session runs one statement at a time.
let turn = Promise.resolve();
const server = http.createServer(async (request, response) => {
  const body = await buffer(request);
  turn = turn
    .then(() => answer(request, body))
    .then(
      (bytes) => response.end(bytes),
      (error) => response.writeHead(500).end(error.message),
    );
});
server.listen(0, "127.0.0.1", () => console.log(`Listening on 127.0.0.1:${server.address().port}`));
