// Keeps the files in the browser. Each version is stored under a key of its own, and removes only
// the one that it was made from. So browser tabs never overwrite each other: where two edit one
// file, both versions stay until the user chooses.
import { effect } from "@preact/signals";
import { dataOf, files, isPrecious, newId, replace } from "./files";
import type { SourceFile } from "./files";
import { offer } from "./notices";
import { readFromDisk } from "./opening";
import { discard, keep, own, shelved } from "./shelf";

const DRAFT = "draft ";

interface Draft {
  key: string; // later drafts have greater keys
  file: SourceFile;
}

/** By file, the version that the page has, and the keys of those that it will replace. */
const held = new Map<string, { file?: SourceFile; keys: string[] }>();

/** The disk has a file that was not edited, so its bytes need no room. */
const compact = (file: SourceFile) =>
  file.origin === "disk" && file.edit === null
    ? { ...file, original: { ...file.original, data: "" } }
    : file;

function store(file: SourceFile) {
  const key = DRAFT + newId();
  const older = held.get(file.id)?.keys ?? [];
  held.set(file.id, { file, keys: [...older, key] });
  keep(key, compact(file), () => {
    older.forEach(discard);
    const now = held.get(file.id);
    if (now) now.keys = now.keys.filter((one) => !older.includes(one));
  });
}

export function keepDrafts() {
  effect(() => {
    const present = new Set(files.value.map(({ id }) => id));
    for (const file of files.value) if (held.get(file.id)?.file !== file) store(file);
    for (const [id, { keys }] of held)
      if (!present.has(id)) (keys.forEach(discard), held.delete(id));
    own.set(
      "drafts",
      [...held.values()].flatMap(({ keys }) => keys),
    );
  });
}

function offerBack({ key, file }: Draft, onDisk: SourceFile | undefined, changedOnDisk: boolean) {
  const use = () => (
    replace([{ ...file, original: onDisk?.original ?? file.original }]),
    discard(key)
  );
  offer(
    changedOnDisk
      ? `${file.name} has changed on disk since you edited it here. The disk's version is shown.`
      : `${file.name} has other edits, from another browser tab.`,
    { label: changedOnDisk ? "Use the page's version" : "Use that version", run: use },
    { label: "Discard those edits", run: () => discard(key) },
  );
}

/** The files as they were left, with those of the disk read again. */
export async function restoreDrafts() {
  const mine: string[] = own.get("drafts") ?? [];
  const drafts = [...shelved]
    .filter(([key]) => key.startsWith(DRAFT))
    .map(([key, file]) => ({ key, file: file as SourceFile }));
  const rank = ({ key, file }: Draft) => `${+isPrecious(file)}${+mine.includes(key)}${key}`;
  drafts.sort((one, other) => (rank(one) < rank(other) ? 1 : -1));
  const disk = await readFromDisk(
    drafts.flatMap(({ file }) => (file.origin === "disk" ? file.name : [])),
  );
  const restored = new Map<string, SourceFile>();
  for (const draft of drafts) {
    const { key, file } = draft;
    const onDisk = file.origin === "disk" ? disk.find(({ name }) => name === file.name) : undefined;
    const changedOnDisk = !!onDisk && onDisk.original.data !== file.original.data;
    if (!restored.has(file.name) && (onDisk || file.origin !== "disk" || file.edit !== null)) {
      // Two browser tabs may have given one file different names.
      const id = held.has(file.id) ? newId() : file.id;
      const shown = { ...(changedOnDisk ? inEncodingOf(onDisk, file) : file), id };
      const standsForIt = !isPrecious(file) || dataOf(shown) === dataOf(file);
      restored.set(file.name, shown);
      const isStored = standsForIt && shown.edit === file.edit;
      held.set(id, { file: isStored ? shown : undefined, keys: standsForIt ? [key] : [] });
      if (standsForIt) continue;
    }
    const shown = restored.get(file.name);
    if (!shown || !isPrecious(file) || dataOf(shown) === dataOf(file)) {
      if (shown) held.get(shown.id)!.keys.push(key);
      else discard(key);
    } else offerBack(draft, onDisk, changedOnDisk);
  }
  return [...restored.values()].sort((one, other) => (one.id < other.id ? -1 : 1));
}

/** The encoding that the user chose for a file holds while the disk's is no kind of Unicode. */
function inEncodingOf(onDisk: SourceFile, { original: { encoding } }: SourceFile) {
  const isChoice = ![encoding, onDisk.original.encoding].some((name) => name.startsWith("utf"));
  return isChoice ? { ...onDisk, original: { ...onDisk.original, encoding } } : onDisk;
}
