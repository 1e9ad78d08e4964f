import Anser from "anser";
import type { ComponentChildren } from "preact";
import stripAnsi from "strip-ansi";

const UNPRINTABLE = /(?!\t)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
// biome-ignore lint/suspicious/noControlCharactersInRegex: it finds escape sequences
const COLOURS = /(\u001b\[[\d;]*m)/;

/** Shows a line in its ANSI colours, without any other escape sequence, and marks what was searched for. */
export function LogText({ text, search }: { text: string; search?: string }) {
  const parts = text
    .split(COLOURS)
    .map((part, i) => (i % 2 ? part : stripAnsi(part).replace(UNPRINTABLE, "")));
  if (parts.length === 1) return <>{marked(parts.join(""), search)}</>;
  return (
    <>
      {Anser.ansiToJson(parts.join(""), { remove_empty: true }).map(({ content, fg, bg, decorations }) => (
        <span
          class={[fg && "ansi-ink", bg && "ansi-paper", ...decorations.map((name) => `ansi-${name}`)]
            .filter(Boolean)
            .join(" ")}
          style={{ "--ink": fg && `rgb(${fg})`, "--paper": bg && `rgb(${bg})` }}
        >
          {marked(content, search)}
        </span>
      ))}
    </>
  );
}

function marked(text: string, search: string | undefined): ComponentChildren {
  if (!search) return text;
  const pattern = new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, i) => (i % 2 ? <mark>{part}</mark> : part));
}
