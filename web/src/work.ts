// What the user has made and chosen. All of it survives a reload.
import { batch, computed, signal } from "@preact/signals";
import type { Signal } from "@preact/signals";
import { examples } from "./examples";
import { tell } from "./notices";
import { start, targetsByName } from "./server";
import type { Project } from "./server";

export interface SourceFile {
  name: string;
  text: string;
}

export interface Pane {
  target: string;
  stage: string; // empty for the target's last
  pinned: boolean; // shows the pinned version of the source
}

export const files = signal<SourceFile[]>(examples[0].files);
export const main = signal(files.value[0].name);
export const active = signal(main.value);
export const options = signal("");
export const targets = signal(["gfx1100", "gfx90a", "sm_89", "spirv"]);
export const panes = signal<Pane[]>([{ target: targets.value[0], stage: "", pinned: false }]);
export const pinned = signal<Omit<Project, "targets"> | null>(null);
export const lowerTab = signal<"resources" | "flow" | "problems">("resources");
export const editorShare = signal(42);
export const upperShare = signal(64);
export const theme = signal<"light" | "dark" | "">("");
export const packaging = signal({ strip: false, il: true, compress: false });

export const kept: Record<string, Signal<unknown>> = {
  ...{ files, main, active, options, targets, panes, pinned },
  ...{ lowerTab, editorShare, upperShare, theme, packaging },
};

export const source = computed(() => ({
  files: Object.fromEntries(files.value.map(({ name, text }) => [name, text])),
  main: main.value,
  options: options.value,
}));

export const hasFile = (name: string) => files.value.some((file) => file.name === name);
export const stem = (name: string) => name.replace(/^.*\//, "").replace(/\.[^.]*$/, "");
export const stagesOf = (target: string) => targetsByName.get(target)!.stages;
export const inOrder = (names: string[]) =>
  start.targets.map(({ name }) => name).filter((name) => names.includes(name));

export function stageOf({ target, stage }: Pane) {
  const stages = stagesOf(target);
  return (stages.find(({ name }) => name === stage) ?? stages.at(-1))?.name ?? "";
}

/** For a file named `PROGRAM.TARGET.STAGE`, the target. */
export function standInTarget(name: string) {
  const [, target, stage] = name.match(/\.([^.]+)\.([^.]+)$/) ?? [];
  return targetsByName.get(target)?.stages.some(({ name }) => name === stage) ? target : undefined;
}

export function standInFor(target: string) {
  const wanted = `${stem(main.value)}.${target}`;
  return files.value.find(({ name }) => standInTarget(name) && stem(name) === wanted);
}

export function writeFile(name: string, text: string) {
  const all = files.peek();
  if (!all.some((file) => file.name === name)) files.value = [...all, { name, text }];
  else if (!all.some((file) => file.name === name && file.text === text)) {
    files.value = all.map((file) => (file.name === name ? { name, text } : file));
  }
}

export function closeFile(name: string) {
  const index = files.value.findIndex((file) => file.name === name);
  const closed = files.value[index];
  const wasMain = main.value === name;
  batch(() => {
    files.value = files.value.toSpliced(index, 1);
    const sources = () => files.value.filter((file) => file.name.endsWith(".cl"));
    if (wasMain && !sources().length) writeFile(unusedName("kernel", ".cl"), "");
    if (wasMain) main.value = sources()[0].name;
    if (active.value === name) active.value = main.value;
  });
  const undo = () =>
    batch(() => {
      writeFile(name, closed.text);
      active.value = name;
      if (wasMain) main.value = name;
    });
  if (closed.text) tell(`Closed ${name}.`, { label: "Undo", run: undo });
}

export function renameFile(name: string, wanted: string) {
  if (!wanted || wanted === name) return;
  if (hasFile(wanted)) return tell(`There is already a file named ${wanted}.`);
  batch(() => {
    files.value = files.value.map((file) =>
      file.name === name ? { ...file, name: wanted } : file,
    );
    for (const role of [main, active]) if (role.value === name) role.value = wanted;
  });
}

export function unusedName(base: string, extension: string) {
  let name = base + extension;
  for (let number = 2; hasFile(name); number++) name = `${base}${number}${extension}`;
  return name;
}

/** Takes at least one target, and keeps each pane on one of them. */
export function chooseTargets(names: string[]) {
  batch(() => {
    targets.value = inOrder(names);
    panes.value = panes.value.map((pane) =>
      names.includes(pane.target) ? pane : { ...pane, target: targets.value[0] },
    );
  });
}

/** Two versions move together, since they are there to be compared. */
export function changePane(index: number, change: Partial<Pane>) {
  const moves = (at: number) => at === index || pinned.value !== null;
  panes.value = panes.value.map((pane, at) => (moves(at) ? { ...pane, ...change } : pane));
}
