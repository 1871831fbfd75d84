// A listing: read-only text whose gutter gives each instruction's source line.
import { standardKeymap } from "@codemirror/commands";
import { Compartment, EditorState } from "@codemirror/state";
import { EditorView, GutterMarker, gutter, keymap } from "@codemirror/view";
import { effect, signal } from "@preact/signals";
import { diffArrays } from "diff";
import { among, link, showSource } from "../link";
import type { Place } from "../link";
import type { Listing } from "../server";
import { main } from "../work";
import { assembly } from "./languages";
import { common, lineMarks, lit, range, reveal, selectedLines, setText } from "./shared";

const DIFF_LIMIT_MS = 200;
const changed = lineMarks("changed");

class SourceLine extends GutterMarker {
  constructor(readonly place: Place) {
    super();
  }

  eq({ place }: SourceLine) {
    return place.line === this.place.line && place.file === this.place.file;
  }

  toDOM() {
    const { file, line } = this.place;
    const className = file === main.peek() ? "" : "included";
    const label = { textContent: line, title: `${file}:${line}`, className };
    return Object.assign(document.createElement("span"), label);
  }
}

function sourceGutter(places: (Place | null)[]) {
  return gutter({
    class: "cm-lineNumbers source-lines",
    lineMarker(view, { from }) {
      const place = places[view.state.doc.lineAt(from).number - 1];
      return place ? new SourceLine(place) : null;
    },
  });
}

/** Disassemblers pad for a wide terminal, and NVIDIA's puts an address before each instruction. */
function narrowed(text: string) {
  return text.replace(/^ *\/\*[\da-f]{4,}\*\/ +/gm, "\t").replace(/^ {5,}/gm, "\t");
}

/** The lines of `text` that `other` lacks. */
function ownLines(text: string, other: string) {
  const parts = diffArrays(other.split("\n"), text.split("\n"), { timeout: DIFF_LIMIT_MS }) ?? [];
  let next = 1;
  return parts.flatMap(({ added, removed, count }) => {
    if (!removed) next += count;
    return added ? range(next - count, next - 1) : [];
  });
}

function litLines(listing: Listing | undefined) {
  const { places, block: picked } = link.value;
  if (picked && picked.listing === listing)
    return range(picked.block.first + 1, picked.block.last + 1);
  const isLit = among(places);
  return listing?.places?.flatMap((place, index) => (isLit(place) ? index + 1 : [])) ?? [];
}

export class ListingView {
  #view: EditorView;
  #listing = signal<Listing | undefined>(undefined);
  #gutter = new Compartment();
  #subject = "";
  #stopLighting: () => void;

  constructor(parent: HTMLElement) {
    this.#view = new EditorView({
      parent,
      extensions: [
        common,
        assembly,
        changed.field,
        this.#gutter.of(sourceGutter([])),
        EditorState.readOnly.of(true),
        keymap.of(standardKeymap),
        EditorView.contentAttributes.of({ "aria-label": "Listing" }),
        EditorView.updateListener.of(({ selectionSet, state, view }) => {
          if (!selectionSet || !view.hasFocus) return;
          const all = this.#listing.peek()?.places;
          const places = selectedLines(state).map((line) => all?.[line - 1] ?? null);
          queueMicrotask(() => showSource(places, { from: view }));
        }),
      ],
    });
    let followed = link.peek();
    this.#stopLighting = effect(() => {
      const lines = litLines(this.#listing.value);
      this.#view.dispatch({ effects: lit.set(lines) });
      const { follow, from } = link.value;
      if (follow && from !== this.#view && followed !== link.value) reveal(this.#view, lines);
      followed = link.value;
    });
  }

  /** `subject` tells a new listing from a new build of the same one, which keeps its place. */
  show(subject: string, kernel: string, listing: Listing | undefined, other: Listing | undefined) {
    const view = this.#view;
    const text = narrowed(listing?.text ?? "");
    const places = listing?.places ?? [];
    setText(view, text);
    const differing = listing && other ? ownLines(text, narrowed(other.text)) : [];
    view.dispatch({
      effects: [this.#gutter.reconfigure(sourceGutter(places)), changed.set(differing)],
    });
    this.#listing.value = listing;
    if (!listing) this.#subject = "";
    else if (`${subject} ${kernel}` !== this.#subject) {
      this.#subject = `${subject} ${kernel}`;
      const { from } = view.state.doc.line((listing.starts[kernel] ?? 0) + 1);
      view.dispatch({ effects: EditorView.scrollIntoView(from, { y: "start", yMargin: 0 }) });
    }
  }

  destroy() {
    this.#stopLighting();
    this.#view.destroy();
  }
}
