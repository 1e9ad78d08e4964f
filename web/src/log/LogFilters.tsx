import { rankLabel, type Sources } from "./sources";
import type { LogFilter } from "./useLog";

interface Props {
  sources: Sources;
  filter: LogFilter;
  onChange(filter: LogFilter): void;
}

export function LogFilters({ sources: { attempts, ranks, severalRoles }, filter, onChange }: Props) {
  return (
    <div class="actions">
      <Choice
        label="Attempt"
        all="All attempts"
        options={attempts}
        name={(attempt) => `attempt ${attempt}`}
        chosen={filter.attempt}
        onChoose={(attempt) => onChange({ ...filter, attempt })}
      />
      <Choice
        label="Rank"
        all="All ranks"
        options={ranks}
        name={(rank) => rankLabel(rank, severalRoles)}
        chosen={ranks.find(({ role, rank }) => role === filter.role && rank === filter.rank)}
        onChoose={(chosen) => onChange({ ...filter, role: chosen?.role, rank: chosen?.rank })}
      />
    </div>
  );
}

interface ChoiceProps<T> {
  label: string;
  all: string;
  options: T[];
  name(option: T): string;
  chosen: T | undefined;
  onChoose(option: T | undefined): void;
}

function Choice<T>({ label, all, options, name, chosen, onChoose }: ChoiceProps<T>) {
  if (options.length < 2) return null;
  return (
    <select
      aria-label={label}
      value={chosen === undefined ? all : name(chosen)}
      onChange={(event) => onChoose(options.find((option) => name(option) === event.currentTarget.value))}
    >
      {[all, ...options.map(name)].map((text) => (
        <option key={text} value={text}>
          {text}
        </option>
      ))}
    </select>
  );
}
