export interface Member {
  path: string;
  content: Blob;
}

const block = 512;
const nameBytes = 100;
const encoder = new TextEncoder();
const padding = (size: number) => new Uint8Array((block - (size % block)) % block);
const octal = (value: number, digits: number) => value.toString(8).padStart(digits, "0");

function header(name: Uint8Array, size: number, type: "0" | "L"): Uint8Array {
  const bytes = new Uint8Array(block);
  const put = (offset: number, text: string) => bytes.set(encoder.encode(text), offset);
  bytes.set(name.subarray(0, nameBytes));
  put(100, octal(0o644, 7));
  put(108, octal(0, 7)); // owner
  put(116, octal(0, 7)); // group
  put(124, octal(size, 11));
  put(136, octal(0, 11)); // time
  put(156, type);
  put(257, "ustar  ");
  // The checksum counts its own field as spaces.
  put(148, " ".repeat(8));
  put(148, `${octal(bytes.reduce((sum, byte) => sum + byte), 6)}\0`);
  return bytes;
}

/** GNU's format, whose long names are plain bytes and so do not depend on the server's locale. No file is read here. */
export function tar(members: Member[]): Blob {
  const parts = members.flatMap(({ path, content }): BlobPart[] => {
    const name = encoder.encode(`${path}\0`);
    const longName = [header(encoder.encode("././@LongLink"), name.length, "L"), name, padding(name.length)];
    return [...(name.length > nameBytes ? longName : []), header(name, content.size, "0"), content, padding(content.size)];
  });
  return new Blob([...parts, new Uint8Array(2 * block)], { type: "application/x-tar" });
}
