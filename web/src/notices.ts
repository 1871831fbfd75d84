// Short messages at the foot of the page.
import { signal } from "@preact/signals";

export interface Action {
  label: string;
  run: () => void;
}

export interface Notice {
  text: string;
  actions: Action[];
  lasts: boolean;
}

export const notices = signal<Notice[]>([]);

export function dismiss(notice: Notice) {
  notices.value = notices.value.filter((other) => other !== notice);
}

export function tell(text: string, ...actions: Action[]) {
  const notice = { text, actions, lasts: false };
  const others = notices.peek().filter((other) => other.text !== text);
  const dropped = others.filter((other) => !other.actions.length && !other.lasts).slice(0, -2);
  notices.value = [...others.filter((other) => !dropped.includes(other)), notice];
  setTimeout(() => dismiss(notice), actions.length ? 30_000 : 8_000);
}

/** A notice that stays until it is answered. */
export function offer(text: string, ...actions: Action[]) {
  notices.value = [...notices.peek(), { text, actions, lasts: true }];
}
