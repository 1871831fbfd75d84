// The left side: file tabs, the editor and the build options.
import { batch, signal } from "@preact/signals";
import { Cpu, Ellipsis, Play, Plus, X } from "lucide";
import { useLayoutEffect, useRef } from "preact/hooks";
import { readNames } from "../builds";
import { marks, mountEditor } from "../code/editor";
import * as model from "../files";
import { goTo } from "../link";
import { chooseProgram, openFromDisk, revertToDisk, saveActive } from "../opening";
import { start } from "../server";
import { options, program } from "../work";
import { Icon, IconButton, Menu, tabKeys } from "./controls";
import { FileNotes } from "./notes";

const { active, main } = model;
const { programs } = start.launch;
const renaming = signal("");

/** A project file names its programs' files, so the page cannot close or rename them. */
const isFixed = (name: string) => programs.length > 0 && name === main.value;

function addFile(base: string, extension: string) {
  const name = model.unusedName(base, extension);
  batch(() => {
    model.put(model.newFile(name, "", "page"));
    active.value = renaming.value = name;
    if (extension === ".cl") main.value = name;
  });
}

function NameField({ name }: { name: string }) {
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    field.current!.focus();
    field.current!.setSelectionRange(0, name.lastIndexOf("."));
  }, []);
  function finish(wanted: string) {
    if (renaming.value !== name) return;
    renaming.value = "";
    model.renameFile(name, wanted.trim());
  }
  function onKey(event: KeyboardEvent) {
    if (event.key !== "Enter" && event.key !== "Escape") return;
    event.preventDefault();
    finish(event.key === "Enter" ? field.current!.value : name);
    goTo(active.value);
  }
  return (
    <input
      ref={field}
      aria-label="File name"
      defaultValue={name}
      spellcheck={false}
      onBlur={() => finish(field.current!.value)}
      onKeyDown={onKey}
    />
  );
}

function FileTab({ name }: { name: string }) {
  const tab = useRef<HTMLDivElement>(null);
  const chosen = name === active.value;
  const file = model.fileNamed(name)!;
  const broken = marks.value.some(({ file, severity }) => file === name && severity === "error");
  useLayoutEffect(
    () => void (chosen && tab.current!.scrollIntoView({ block: "nearest" })),
    [chosen],
  );
  function onKey({ key }: KeyboardEvent) {
    if (isFixed(name)) return;
    if (key === "F2") renaming.value = name;
    if (key === "Delete") model.closeFile(name);
  }
  return (
    <div
      ref={tab}
      class={`file-tab ${chosen ? "chosen" : ""} ${broken ? "broken" : ""} ${file.edit === null ? "" : "edited"}`}
    >
      {renaming.value === name ? (
        <NameField name={name} />
      ) : (
        <button
          role="tab"
          aria-selected={chosen}
          tabIndex={chosen ? 0 : -1}
          title={name === main.value ? "The file that is compiled" : undefined}
          onClick={() => (active.value = name)}
          onDblClick={() => isFixed(name) || (renaming.value = name)}
          onKeyDown={onKey}
        >
          {name === main.value && <Icon of={Play} />}
          {model.standInTarget(name) && <Icon of={Cpu} />}
          {name}
        </button>
      )}
      <button
        class="close"
        disabled={isFixed(name)}
        tabIndex={-1}
        aria-label={`Close ${name}`}
        onClick={() => model.closeFile(name)}
      >
        <Icon of={X} />
      </button>
    </div>
  );
}

function ProgramChoice() {
  const { name, variant } = program.value;
  const variants = programs.filter((one) => one.name === name && one.variant);
  return (
    <div class="options">
      <label>
        Program{" "}
        <select
          value={name}
          onChange={(event) => chooseProgram({ name: event.currentTarget.value, variant })}
        >
          {[...new Set(programs.map((one) => one.name))].map((name) => (
            <option value={name}>{name}</option>
          ))}
        </select>
      </label>
      {variants.length > 0 && (
        <label>
          Variant{" "}
          <select
            value={variant}
            onChange={(event) => chooseProgram({ name, variant: event.currentTarget.value })}
          >
            {variants.map((one) => (
              <option value={one.variant}>{one.variant}</option>
            ))}
          </select>
        </label>
      )}
    </div>
  );
}

function Editor() {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => mountEditor(holder.current!), []);
  return <div class="code" ref={holder} />;
}

export function SourceSide() {
  const file = model.fileNamed(active.value)!;
  const isFree = !isFixed(file.name);
  const unopened = readNames.value?.filter((name) => !model.hasFile(name)) ?? [];
  const open = (name: string) => openFromDisk([name]).then(() => model.hasFile(name) && goTo(name));
  const items = [
    !programs.length && { label: "New kernel", run: () => addFile("kernel", ".cl") },
    { label: "New header", run: () => addFile("header", ".h") },
    isFree && { label: "Rename", hint: "F2", run: () => (renaming.value = file.name) },
    { label: "Save a copy", hint: "Ctrl+S", run: saveActive },
    file.origin === "disk" && { label: "Read from disk again", run: () => revertToDisk(file.name) },
    isFree && { label: "Close", run: () => model.closeFile(file.name) },
    ...unopened.map((name) => ({ label: `Open ${name}`, hint: "included", run: () => open(name) })),
  ].filter((item) => item !== false);
  return (
    <section class="panel source" aria-label="Source files">
      <div class="bar">
        <div class="file-tabs" role="tablist" aria-label="Files" onKeyDown={tabKeys}>
          {model.files.value.map(({ name }) => (
            <FileTab key={name} name={name} />
          ))}
        </div>
        <IconButton of={Plus} label="New header" run={() => addFile("header", ".h")} />
        <span class="gap" />
        <Menu label="File actions" items={items}>
          <Icon of={Ellipsis} />
        </Menu>
      </div>
      <FileNotes file={file} />
      <Editor />
      {programs.length > 0 && <ProgramChoice />}
      <label class="options">
        Build options
        <input
          value={options}
          placeholder="-DN=4 -cl-fast-relaxed-math"
          spellcheck={false}
          onInput={(event) => (options.value = event.currentTarget.value)}
        />
      </label>
    </section>
  );
}
