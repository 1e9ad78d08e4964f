export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

export function capitalize(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The API's messages are lower-case clauses. */
export function sentence(clause: string): string {
  return `${capitalize(clause)}.`;
}

/** Keeps the two largest units: "42s", "3m 5s", "2d 4h". */
export function duration(ms: number): string {
  // The browser's clock may be behind the server's.
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${seconds}s`;
  if (hours === 0) return `${minutes}m ${seconds % 60}s`;
  if (hours < 24) return `${hours}h ${minutes % 60}m`;
  return `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

/** Quotes words so that a shell would read them back the same. */
export function shellCommand(words: string[]): string {
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(" ");
}

export function whole(value: number): string {
  return value.toLocaleString("en");
}

/** Keeps four digits of any size of number. */
export function quantity(value: number | string): string {
  if (typeof value === "string") return value;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e9)) return Number(value.toPrecision(3)).toExponential();
  return value.toLocaleString(
    "en",
    size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 },
  );
}

export function bytes(amount: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(amount), 1)) / 10), units.length - 1);
  const scaled = amount / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${units[power]}`;
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

/** Is duration() for times that may be well under a second. */
export function seconds(amount: number): string {
  if (amount < 1) return `${Math.round(amount * 1000)} ms`;
  return amount < 60 ? `${amount.toFixed(1)} s` : duration(amount * 1000);
}

export function speed(stepsPerSecond: number): string {
  const [amount, unit] = stepsPerSecond >= 1 ? [stepsPerSecond, "steps/s"] : [1 / stepsPerSecond, "s/step"];
  return `${whole(Number(amount.toPrecision(3)))} ${unit}`;
}

/** Writes sorted numbers as "0, 2–7". */
export function spans(numbers: number[]): string {
  const starts = numbers.filter((number, i) => numbers[i - 1] !== number - 1);
  const ends = numbers.filter((number, i) => numbers[i + 1] !== number + 1);
  return starts.map((start, i) => (start === ends[i] ? start : `${start}–${ends[i]}`)).join(", ");
}

export function someOf(names: string[], shown = 4): string {
  const rest = names.length - shown;
  return names.slice(0, shown).join(", ") + (rest > 0 ? ` and ${whole(rest)} more` : "");
}
