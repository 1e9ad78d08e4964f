import stripAnsi from "strip-ansi";
import type { LogLine } from "../api/types";

const MAX_LINES = 2000;
const MAX_CHARACTERS = 500_000;
const MAX_LINE_LENGTH = 5000;

export interface ShownLine extends LogLine {
  /** How many characters were cut from the end of the text. */
  cut: number;
}

/** The newest lines of a log, as many as a page can draw without lag. */
export class LogBuffer {
  /** Whether older lines had to make room. */
  overflowed = false;

  // In order of arrival. An unfinished line is keyed by its source, so that the next one finds it.
  private readonly byKey = new Map<number | string, ShownLine>();
  private characters = 0;

  add(lines: LogLine[]) {
    for (const line of lines) {
      const source = `${line.attempt} ${line.rank} ${line.stream} ${line.role}`;
      const shown = forDisplay(line);
      this.remove(source);
      this.byKey.set(line.partial ? source : line.id, shown);
      this.characters += shown.text.length;
    }
    for (const oldest of this.byKey.keys()) {
      if (this.byKey.size <= MAX_LINES && this.characters <= MAX_CHARACTERS) break;
      this.remove(oldest);
      this.overflowed = true;
    }
  }

  lines(): ShownLine[] {
    return [...this.byKey.values()];
  }

  private remove(key: number | string) {
    this.characters -= this.byKey.get(key)?.text.length ?? 0;
    this.byKey.delete(key);
  }
}

function forDisplay(line: LogLine): ShownLine {
  const text = stripAnsi(line.text).replace(/(?!\t)\p{Cc}/gu, "");
  return { ...line, text: text.slice(0, MAX_LINE_LENGTH), cut: Math.max(0, text.length - MAX_LINE_LENGTH) };
}
