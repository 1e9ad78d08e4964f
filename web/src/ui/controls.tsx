import { useEffect, useRef, useState } from "preact/hooks";
import { useQuery } from "./useQuery";

const TYPING_PAUSE_MS = 250;

interface SearchProps {
  label: string;
  value: string | undefined;
  onSearch(text: string): void;
}

export function SearchBox({ label, value = "", onSearch }: SearchProps) {
  const [typed, setTyped] = useState<string>();
  const search = useRef(onSearch);
  search.current = onSearch;
  useEffect(() => {
    if (typed === undefined) return;
    const timer = setTimeout(() => {
      search.current(typed);
      setTyped(undefined);
    }, TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);

  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      maxLength={256}
      value={typed ?? value}
      onInput={(event) => setTyped(event.currentTarget.value)}
    />
  );
}

interface SelectProps {
  label: string;
  /** Values, with what is shown for each. */
  options: [string, string][];
  value: string | number | undefined;
  onChoose(value: string): void;
}

export function Select({ label, options, value = "", onChoose }: SelectProps) {
  return (
    <select
      aria-label={label}
      value={String(value)}
      onChange={(event) => onChoose(event.currentTarget.value)}
    >
      {options.map(([choice, text]) => (
        <option key={choice} value={choice}>
          {text}
        </option>
      ))}
    </select>
  );
}

interface SegmentsProps {
  label: string;
  parameter: string;
  /** The first is the default. */
  options: [string | undefined, string][];
  /** Parameters that lose their meaning with the choice. */
  resets?: string[];
}

export function Segments({ label, parameter, options, resets = [] }: SegmentsProps) {
  const query = useQuery();
  const [chosen] = options.find(([value]) => value === query.text(parameter)) ?? options[0] ?? [];
  const cleared = Object.fromEntries(resets.map((name) => [name, undefined]));
  return (
    <nav class="segments" aria-label={label}>
      {options.map(([value, text]) => (
        <a key={text} href={query.href({ ...cleared, [parameter]: value })} aria-current={value === chosen}>
          {text}
        </a>
      ))}
    </nav>
  );
}

export function Paging({
  next,
  first = "Newest",
  later = "Older",
}: {
  next?: string;
  first?: string;
  later?: string;
}) {
  const query = useQuery();
  if (!query.text("cursor") && !next) return null;
  return (
    <nav class="actions" aria-label="Paging">
      {query.text("cursor") && (
        <a class="button" href={query.href({ cursor: undefined })}>
          {first}
        </a>
      )}
      {next && (
        <a class="button" href={query.href({ cursor: next })} onClick={() => scrollTo(0, 0)}>
          {later}
        </a>
      )}
    </nav>
  );
}
