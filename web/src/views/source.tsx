// The left side: file tabs, the editor and the build options.
import { batch, signal } from "@preact/signals";
import { Cpu, Ellipsis, Play, Plus, X } from "lucide";
import { useLayoutEffect, useRef } from "preact/hooks";
import { problems } from "../builds";
import { mountEditor } from "../code/editor";
import { goTo } from "../link";
import { saveActive } from "../opening";
import * as work from "../work";
import { Icon, IconButton, Menu, tabKeys } from "./controls";

const { active, main, options } = work;
const renaming = signal("");

function addFile(base: string, extension: string) {
  const name = work.unusedName(base, extension);
  batch(() => {
    work.writeFile(name, "");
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
    work.renameFile(name, wanted.trim());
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
  const broken = problems.value.some(({ file, severity }) => file === name && severity === "error");
  useLayoutEffect(
    () => void (chosen && tab.current!.scrollIntoView({ block: "nearest" })),
    [chosen],
  );
  function onKey({ key }: KeyboardEvent) {
    if (key === "F2") renaming.value = name;
    if (key === "Delete") work.closeFile(name);
  }
  return (
    <div ref={tab} class={`file-tab ${chosen ? "chosen" : ""} ${broken ? "broken" : ""}`}>
      {renaming.value === name ? (
        <NameField name={name} />
      ) : (
        <button
          role="tab"
          aria-selected={chosen}
          tabIndex={chosen ? 0 : -1}
          title={name === main.value ? "The file that is compiled" : undefined}
          onClick={() => (active.value = name)}
          onDblClick={() => (renaming.value = name)}
          onKeyDown={onKey}
        >
          {name === main.value && <Icon of={Play} />}
          {work.standInTarget(name) && <Icon of={Cpu} />}
          {name}
        </button>
      )}
      <button
        class="close"
        tabIndex={-1}
        aria-label={`Close ${name}`}
        onClick={() => work.closeFile(name)}
      >
        <Icon of={X} />
      </button>
    </div>
  );
}

function FileNote() {
  const name = active.value;
  const target = work.standInTarget(name);
  if (target && work.standInFor(target)?.name === name) {
    return (
      <p class="note">
        <span>
          <b>{target}</b> is built from this file, in place of {main.value}.
        </span>
        <button onClick={() => work.closeFile(name)}>Revert to source</button>
      </p>
    );
  }
  if (name === main.value || !name.endsWith(".cl")) return null;
  return (
    <p class="note">
      <span>The listing is of {main.value}.</span>
      <button onClick={() => (main.value = name)}>Compile this file</button>
    </p>
  );
}

function Editor() {
  const holder = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => mountEditor(holder.current!), []);
  return <div class="code" ref={holder} />;
}

export function SourceSide() {
  const items = [
    { label: "New kernel", run: () => addFile("kernel", ".cl") },
    { label: "New header", run: () => addFile("header", ".h") },
    { label: "Rename", hint: "F2", run: () => (renaming.value = active.value) },
    { label: "Save a copy", hint: "Ctrl+S", run: saveActive },
    { label: "Close", run: () => work.closeFile(active.value) },
  ];
  return (
    <section class="panel source" aria-label="Source files">
      <div class="bar">
        <div class="file-tabs" role="tablist" aria-label="Files" onKeyDown={tabKeys}>
          {work.files.value.map(({ name }) => (
            <FileTab key={name} name={name} />
          ))}
        </div>
        <IconButton of={Plus} label="New header" run={() => addFile("header", ".h")} />
        <span class="gap" />
        <Menu label="File actions" items={items}>
          <Icon of={Ellipsis} />
        </Menu>
      </div>
      <FileNote />
      <Editor />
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
