// The source editor: one view, and a state with its own undo history for each file.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, indentOnInput, indentUnit } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { EditorState } from "@codemirror/state";
import type { Text } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { computed, effect, untracked } from "@preact/signals";
import { problems } from "../builds";
import { active, edit, fileNamed, files, hasFile, standInTarget, textOf } from "../files";
import type { SourceFile } from "../files";
import { cursorRequest, goTo, link } from "../link";
import type { Diagnostic } from "../server";
import { assembly, openCl } from "./languages";
import { common, lit, reveal, selectedLines, setText } from "./shared";

type Mark = Pick<Diagnostic, "file" | "line" | "column" | "severity" | "message">;

/** A message about a macro is also marked inside that macro. */
export const marks = computed<Mark[]>(() =>
  problems.value.flatMap((found) => [
    found,
    ...(found.notes ?? []).map((note) =>
      note.message.startsWith("expanded from")
        ? { ...note, severity: found.severity, message: `${found.message} (${note.message})` }
        : { ...note, severity: "note" as const },
    ),
  ]),
);

/** Goes to the next mark after the cursor, in whichever tab that is. */
function nextProblem(view: EditorView, step: 1 | -1) {
  const { doc, selection } = view.state;
  const tab = (name: string) => files.value.findIndex((file) => file.name === name);
  const order = (one: Mark, other: Mark) =>
    step * (tab(one.file) - tab(other.file) || one.line - other.line || one.column - other.column);
  const isAhead = ({ file, line, column }: Mark) =>
    step * (tab(file) - tab(active.value) || offset(doc, line, column) - selection.main.head) > 0;
  const all = marks.value.filter((it) => it.line && hasFile(it.file) && it.severity !== "note");
  const next = all.sort(order).find(isAhead) ?? all[0];
  if (next) goTo(next.file, next.line, next.column);
  return true;
}

function newState(file: SourceFile) {
  return EditorState.create({
    doc: textOf(file),
    extensions: [
      common,
      standInTarget(file.name) ? assembly : openCl,
      lintGutter(),
      lineNumbers(),
      history(),
      indentUnit.of("    "),
      indentOnInput(),
      bracketMatching(),
      closeBrackets(),
      placeholder("Paste OpenCL C here, or drop files on the page."),
      keymap.of([
        ...closeBracketsKeymap,
        ...defaultKeymap.filter(({ key }) => key !== "Mod-Enter"),
        ...historyKeymap,
        { key: "F8", run: (view) => nextProblem(view, 1), shift: (view) => nextProblem(view, -1) },
        indentWithTab,
      ]),
      EditorView.contentAttributes.of({ "aria-label": "Source" }),
      EditorView.updateListener.of(({ docChanged, selectionSet, focusChanged, state, view }) => {
        if (docChanged) edit(file.id, state.doc.toString());
        if ((docChanged || selectionSet || focusChanged) && view.hasFocus) {
          const places = selectedLines(state).map((line) => ({ file: active.peek(), line }));
          link.value = { places, from: view, follow: !docChanged };
        }
      }),
    ],
  });
}

/** Compilers count columns in bytes. */
function offset(doc: Text, line: number, column: number) {
  const { from, text } = doc.line(Math.min(line, doc.lines));
  if (!column) return from + text.length - text.trimStart().length;
  const before = new TextEncoder().encode(text).slice(0, column - 1);
  return from + Math.min(new TextDecoder().decode(before).length, text.length);
}

function marker(state: EditorState, { line, column, severity, message }: Mark) {
  const from = offset(state.doc, line, column);
  const to = column ? (state.wordAt(from)?.to ?? from) : state.doc.lineAt(from).to;
  return { from, to, message, severity: severity === "note" ? ("info" as const) : severity };
}

export function mountEditor(parent: HTMLElement) {
  const view = new EditorView({ parent });
  const states = new Map<
    string,
    { state: EditorState; scroll: ReturnType<typeof view.scrollSnapshot> }
  >();
  let shown = "";

  effect(() => {
    const file = fileNamed(active.value)!;
    const text = textOf(file);
    untracked(() => {
      if (file.id !== shown) {
        states.set(shown, { state: view.state, scroll: view.scrollSnapshot() });
        const kept = states.get(file.id);
        view.setState(kept?.state ?? newState(file));
        shown = file.id;
        if (kept?.state.doc.toString() === text) view.dispatch({ effects: kept.scroll });
      }
      setText(view, text);
    });
  });

  effect(() => {
    const name = active.value;
    const here = marks.value.filter(({ file, line }) => file === name && line);
    view.dispatch(
      setDiagnostics(
        view.state,
        here.map((found) => marker(view.state, found)),
      ),
    );
  });

  effect(() => {
    const name = active.value;
    const { places, from } = link.value;
    const lines = places.filter(({ file }) => file === name).map(({ line }) => line);
    view.dispatch({ effects: lit.set(lines) });
    if (from !== view) reveal(view, lines);
  });

  effect(() => {
    if (!cursorRequest.value) return;
    const { line, column } = cursorRequest.value;
    view.focus();
    if (line) {
      view.dispatch({
        selection: { anchor: offset(view.state.doc, line, column) },
        scrollIntoView: true,
      });
    }
  });
}
