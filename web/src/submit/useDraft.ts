import { useState } from "preact/hooks";

// Only in memory, since a draft may hold secrets.
const drafts = new Map<string, unknown>();

/** Is useState whose value is still there when the user comes back from the job. */
export function useDraft<T>(name: string, blank: T): [T, (draft: T) => void] {
  const [draft, setDraft] = useState(() => (drafts.get(name) as T | undefined) ?? blank);
  drafts.set(name, draft);
  return [draft, setDraft];
}
