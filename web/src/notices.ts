// Short messages at the foot of the page.
import { signal } from "@preact/signals";

export interface Notice {
  text: string;
  action?: { label: string; run: () => void };
}

export const notices = signal<Notice[]>([]);

export function dismiss(notice: Notice) {
  notices.value = notices.value.filter((other) => other !== notice);
}

export function tell(text: string, action?: Notice["action"]) {
  const notice = { text, action };
  notices.value = [
    ...notices
      .peek()
      .filter((other) => other.text !== text)
      .slice(-2),
    notice,
  ];
  setTimeout(() => dismiss(notice), action ? 30_000 : 8_000);
}
