// What stands above the editor: how the build treats the file on show.
import { fingerprint, isStale, warningAbout } from "../assembly";
import { readNames } from "../builds";
import { LEGACY_ENCODINGS, lacks, originalOf } from "../encoding";
import { baseName, change, closeFile, hasFile, main, renameFile, textOf } from "../files";
import { standInTarget, standsInFor } from "../files";
import type { SourceFile } from "../files";
import type { Action } from "../notices";
import { start } from "../server";
import { chooseTargets, targets } from "../work";

function Note(props: { text: string; warns?: boolean; actions: (Action | false | undefined)[] }) {
  return (
    <p class={`note ${props.warns ? "warns" : ""}`}>
      <span>{props.text}</span>
      {props.actions.map(
        (action) => action && <button onClick={action.run}>{action.label}</button>,
      )}
    </p>
  );
}

function AssemblyNote({ file, target }: { file: SourceFile; target: string }) {
  const warning = warningAbout(file, targets.value);
  const isOurs = standsInFor(file.name, main.value);
  const add = () => chooseTargets([...targets.value, target]);
  const accept = () => change(file.id, { madeFrom: fingerprint.value });
  return (
    <Note
      text={warning ?? `${target} is built from this file, in place of ${main.value}.`}
      warns={!!warning}
      actions={[
        isOurs && !targets.value.includes(target) && { label: `Add ${target}`, run: add },
        isOurs && isStale(file) && { label: "It still fits", run: accept },
        isOurs && { label: "Revert to source", run: () => closeFile(file.name) },
      ]}
    />
  );
}

function UnreadNote({ file: { name } }: { file: SourceFile }) {
  const isHeader = /\.(h|hpp|clh|inc)$/i.test(name);
  const isUnread = readNames.value !== null && !readNames.value.includes(name);
  if (name === main.value || !(isUnread || /\.cl(cpp)?$/.test(name))) return null;
  const meant = readNames.value?.find((one) => baseName(one) === baseName(name) && !hasFile(one));
  const compile = { label: "Compile this file", run: () => (main.value = name) };
  return (
    <Note
      text={`The listing is of ${main.value}${isUnread ? ", which does not include this file" : ""}.`}
      actions={[
        !!meant && { label: `Use as ${meant}`, run: () => renameFile(name, meant) },
        !isHeader && !start.launch.project && compile,
      ]}
    />
  );
}

function EncodingNote({ file }: { file: SourceFile }) {
  const { encoding } = file.original;
  const convert = () =>
    change(file.id, { origin: "page", original: originalOf(textOf(file)), edit: null });
  const action = { label: "Convert to UTF-8", run: convert };
  const missing = file.edit !== null && lacks(encoding, file.edit);
  if (encoding === "utf-8") return null;
  if (!LEGACY_ENCODINGS.includes(encoding)) {
    return <Note text="This file is UTF-16, which no compiler reads." warns actions={[action]} />;
  }
  if (missing) {
    const text = `${encoding} has no ${missing}, so that character is saved as UTF-8.`;
    return <Note text={text} warns actions={[action]} />;
  }
  return (
    <p class="note">
      <span>This file is not UTF-8. It is built and saved with its own bytes.</span>
      <select
        aria-label="Encoding"
        title={file.edit === null ? "How to show it" : "Undo your edits to choose another"}
        disabled={file.edit !== null}
        value={encoding}
        onChange={({ currentTarget }) =>
          change(file.id, { original: { ...file.original, encoding: currentTarget.value } })
        }
      >
        {LEGACY_ENCODINGS.map((name) => (
          <option>{name}</option>
        ))}
      </select>
    </p>
  );
}

export function FileNotes({ file }: { file: SourceFile }) {
  const target = !start.launch.project && standInTarget(file.name);
  return (
    <>
      {target ? <AssemblyNote file={file} target={target} /> : <UnreadNote file={file} />}
      <EncodingNote file={file} />
    </>
  );
}
