// The one model of the page's files: which exist, where each came from, and what was edited.
// Builds, saving, the download and the browser's storage all read it.
import { batch, signal } from "@preact/signals";
import { decoded, encoded, originalOf, remembered } from "./encoding";
import type { Original } from "./encoding";
import { examples } from "./examples";
import { tell } from "./notices";
import { targetsByName } from "./server";

export interface SourceFile {
  id: string; // outlasts a new name, and gives the order of the tabs
  name: string;
  origin: "disk" | "example" | "page"; // "disk" if the server has a file of that name
  original: Original;
  edit: string | null;
  madeFrom?: string; // for edited assembly, the fingerprint of the source
}

let made = 0;
export const newId = () =>
  `${Date.now()}.${String(made++).padStart(6, "0")}.${crypto.randomUUID().slice(0, 8)}`;

export function newFile(name: string, content: Uint8Array | string, origin: SourceFile["origin"]) {
  return { id: newId(), name, origin, original: originalOf(content), edit: null } as SourceFile;
}

export const exampleFiles = (example: (typeof examples)[number]) =>
  example.files.map(({ name, text }) => newFile(name, text, "example"));

export const files = signal<SourceFile[]>(exampleFiles(examples[0]));
export const main = signal(files.value[0].name);
export const active = signal(main.value);

export const textOf = (file: SourceFile) => file.edit ?? decoded(file.original);
/** The file's bytes, as base64. */
export const dataOf = remembered(({ edit, original }: SourceFile) =>
  edit === null ? original.data : encoded(edit, original),
);
/** Whether the page has the only copy, for all that it knows. */
export const isPrecious = (file: SourceFile) =>
  file.edit !== null || (file.origin === "page" && file.original.data !== "");

export const fileNamed = (name: string) => files.value.find((file) => file.name === name);
export const hasFile = (name: string) => fileNamed(name) !== undefined;
export const baseName = (name: string) => name.replace(/^.*\//, "");
export const stem = (name: string) => baseName(name).replace(/\.[^.]*$/, "");

/** For a file named `PROGRAM.TARGET.STAGE`, the target. */
export function standInTarget(name: string) {
  const [, target, stage] = name.match(/\.([^.]+)\.([^.]+)$/) ?? [];
  return targetsByName.get(target)?.stages.some(({ name }) => name === stage) ? target : undefined;
}

export const standsInFor = (name: string, source: string) =>
  stem(name) === `${stem(source)}.${standInTarget(name)}`;

export function change(id: string, changes: Partial<SourceFile>) {
  files.value = files.peek().map((file) => (file.id === id ? { ...file, ...changes } : file));
}

export function edit(id: string, text: string) {
  const file = files.peek().find((file) => file.id === id);
  if (file && textOf(file) !== text) {
    change(id, { edit: text === decoded(file.original) ? null : text });
  }
}

/** Adds a file, or puts it in the tab of the one with its name. */
export function put(file: SourceFile) {
  const old = fileNamed(file.name);
  if (old) change(old.id, { madeFrom: undefined, ...file, id: old.id });
  else files.value = [...files.value, file];
}

/** Like `put`, and what that replaces can be had back. */
export function replace(added: SourceFile[]) {
  const lost = files.value.filter(
    (old) =>
      isPrecious(old) && added.some((it) => it.name === old.name && dataOf(it) !== dataOf(old)),
  );
  batch(() => added.forEach(put));
  const undo = { label: "Undo", run: () => batch(() => lost.forEach(put)) };
  if (lost.length) tell(`Replaced ${lost.map(({ name }) => name).join(", ")}.`, undo);
}

export function closeFile(name: string) {
  const closed = fileNamed(name)!;
  const wasMain = main.value === name;
  batch(() => {
    files.value = files.value.filter((file) => file !== closed);
    const next = () => files.value.find((file) => /\.cl(cpp)?$/.test(file.name));
    if (wasMain && !next()) put(newFile(unusedName("kernel", ".cl"), "", "page"));
    if (wasMain) main.value = next()!.name;
    if (active.value === name) active.value = main.value;
  });
  const undo = () =>
    batch(() => {
      replace([closed]);
      active.value = name;
      if (wasMain) main.value = name;
    });
  if (textOf(closed)) tell(`Closed ${name}.`, { label: "Undo", run: undo });
}

/** Edited assembly follows its source to the new name. */
export function renameFile(name: string, wanted: string) {
  if (!wanted || wanted === name) return;
  const names = new Map([[name, wanted]]);
  for (const file of files.value.filter((file) => standsInFor(file.name, name))) {
    names.set(file.name, stem(wanted) + baseName(file.name).slice(stem(name).length));
  }
  const taken = [...names.values()].find((one) => hasFile(one) && !names.has(one));
  if (taken) return tell(`There is already a file named ${taken}.`);
  batch(() => {
    for (const [old, name] of names) change(fileNamed(old)!.id, { name, origin: "page" });
    for (const role of [main, active]) role.value = names.get(role.value) ?? role.value;
  });
}

export function unusedName(base: string, extension: string) {
  let name = base + extension;
  for (let number = 2; hasFile(name); number++) name = `${base}${number}${extension}`;
  return name;
}
