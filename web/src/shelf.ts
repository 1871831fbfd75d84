// The browser's storage. localStorage is written before a keystroke returns, so it comes first;
// what does not fit there goes to IndexedDB, which is larger and slower.
import { computed, signal } from "@preact/signals";
import { start } from "./server";

const PREFIX = `clkiln-studio-2:${start.launch.name}:`;
const TABLE = "overflow";

const pending = signal(0);
const failed = signal<string[]>([]);
export const isFull = computed(() => failed.value.length > 0);
export const isAllKept = computed(() => !pending.value && !isFull.value);

const result = <T>(request: IDBRequest<T>) =>
  new Promise<T>((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

/** Storage may be switched off, and then even naming it throws. */
export function attempt<T>(action: () => T) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

async function openOverflow() {
  const request = indexedDB.open("clkiln-studio");
  request.onupgradeneeded = () => request.result.createObjectStore(TABLE, { keyPath: "key" });
  return result(request);
}

const database = await openOverflow().catch(() => undefined);
// Another page may need to remove or upgrade it.
database?.addEventListener("versionchange", () => database.close());
const overflow = database
  ? await result(database.transaction(TABLE).objectStore(TABLE).getAll()).catch(() => [])
  : [];
const overflowed = new Set<string>(overflow.map(({ key }) => key));

/** All that was kept when the page was loaded. */
export const shelved = new Map<string, unknown>(
  [
    ...overflow.map(({ key, text }) => [key, text]),
    ...(attempt(() => Object.entries(localStorage)) ?? []),
  ]
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, text]) => [key.slice(PREFIX.length), JSON.parse(text)]),
);

async function changeOverflow(change: (table: IDBObjectStore) => void) {
  pending.value = pending.peek() + 1;
  const isDone = await new Promise((resolve) => {
    const transaction = database!.transaction(TABLE, "readwrite");
    transaction.oncomplete = () => resolve(true);
    transaction.onabort = () => resolve(false);
    change(transaction.objectStore(TABLE));
    transaction.commit();
  }).catch(() => false);
  pending.value = pending.peek() - 1;
  return isDone;
}

function note(key: string, isKept: boolean) {
  if (failed.peek().includes(key) === isKept) {
    failed.value = isKept
      ? failed.peek().filter((other) => other !== key)
      : [...failed.peek(), key];
  }
}

/** Keeps a value, and calls `then` once it is safe. If there is no room, the older one stays. */
export function keep(name: string, value: unknown, then = () => {}) {
  const [key, text] = [PREFIX + name, JSON.stringify(value)];
  if (!overflowed.has(key) && attempt(() => (localStorage.setItem(key, text), true))) {
    note(key, true);
    return then();
  }
  overflowed.add(key);
  changeOverflow((table) => table.put({ key, text })).then((isKept) => {
    if (overflowed.has(key)) note(key, !!isKept);
    if (isKept) (attempt(() => localStorage.removeItem(key)), then());
  });
}

export function discard(name: string) {
  const key = PREFIX + name;
  attempt(() => localStorage.removeItem(key));
  if (overflowed.delete(key)) changeOverflow((table) => table.delete(key));
  note(key, true);
}

/** What this browser tab alone remembers over a reload. */
export const own = {
  get: (name: string) => attempt(() => JSON.parse(sessionStorage[PREFIX + name])),
  set(name: string, value: unknown) {
    attempt(() => sessionStorage.removeItem(PREFIX + name));
    attempt(() => sessionStorage.setItem(PREFIX + name, JSON.stringify(value)));
  },
};
