// The source editor: one view, and a state with its own undo history for each file.
import { closeBrackets, closeBracketsKeymap } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { bracketMatching, indentOnInput, indentUnit } from "@codemirror/language";
import { lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { EditorState } from "@codemirror/state";
import type { Text } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { effect, untracked } from "@preact/signals";
import { problems } from "../builds";
import { cursorRequest, link } from "../link";
import type { Diagnostic } from "../server";
import { active, files, standInTarget, writeFile } from "../work";
import { assembly, openCl } from "./languages";
import { common, lit, reveal, selectedLines, setText } from "./shared";

function newState(name: string, text: string) {
  return EditorState.create({
    doc: text,
    extensions: [
      common,
      standInTarget(name) ? assembly : openCl,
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
        ...lintKeymap,
        indentWithTab,
      ]),
      EditorView.contentAttributes.of({ "aria-label": "Source" }),
      EditorView.updateListener.of(({ docChanged, selectionSet, focusChanged, state, view }) => {
        if (docChanged) writeFile(name, state.doc.toString());
        if ((docChanged || selectionSet || focusChanged) && view.hasFocus) {
          const places = selectedLines(state).map((line) => ({ file: name, line }));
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

function marker(state: EditorState, { line, column, severity, message }: Diagnostic) {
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
    const name = active.value;
    const text = files.value.find((file) => file.name === name)?.text ?? "";
    untracked(() => {
      if (name !== shown) {
        states.set(shown, { state: view.state, scroll: view.scrollSnapshot() });
        const kept = states.get(name);
        view.setState(kept?.state ?? newState(name, text));
        shown = name;
        if (kept?.state.doc.toString() === text) view.dispatch({ effects: kept.scroll });
      }
      setText(view, text);
    });
  });

  effect(() => {
    const name = active.value;
    const here = problems.value.filter(({ file, line }) => file === name && line);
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
