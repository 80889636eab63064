// Turns what was dropped, picked or pasted into the members of an archive.

import type { Member } from "./tar";

/** Each takes at least a 512-byte header, so more could never be sent. It also ends a drop of a whole disk. */
const mostFiles = 65_536;

export const fromFiles = (files: FileList | null): Member[] =>
  [...(files ?? [])].map((file) => ({ path: file.webkitRelativePath || file.name, content: file }));

async function collect(entry: FileSystemEntry, members: Member[]): Promise<void> {
  if (members.length >= mostFiles) throw new Error("that folder has too many files");
  if (entry.isFile) {
    const content = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    members.push({ path: entry.fullPath.replace(/^\//, ""), content });
    return;
  }
  // A folder is listed in batches, the last of them empty.
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const nextBatch = () => new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
  for (let batch = await nextBatch(); batch.length > 0; batch = await nextBatch()) {
    for (const child of batch) await collect(child, members);
  }
}

/** Folders keep their paths, which tell nodes apart and mark a copy of /sys. */
export async function fromDrop(transfer: DataTransfer): Promise<Member[]> {
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter((entry) => entry !== null);
  if (!entries.some((entry) => entry.isDirectory)) return fromFiles(transfer.files);
  const members: Member[] = [];
  for (const entry of entries) await collect(entry, members);
  return members;
}

/** Two captures often share a name, and evidence must cite the right one. */
export function joined(held: Member[], added: Member[]): Member[] {
  const taken = new Set(held.map(({ path }) => path));
  const renamed = added.map((member) => {
    let path = member.path;
    for (let copy = 2; taken.has(path); copy++) path = `${member.path} (${copy})`;
    taken.add(path);
    return { ...member, path };
  });
  return [...held, ...renamed];
}
