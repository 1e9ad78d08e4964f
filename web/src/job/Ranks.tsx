import { useState } from "preact/hooks";
import type { Rank } from "../api/types";
import { count } from "../format";
import { StateBadge } from "../ui/StateBadge";
import { type Column, Table } from "../ui/Table";

const RANKS_SEEN_AT_A_GLANCE = 6;

const COLUMNS: Column<Rank>[] = [
  { title: "Role", cell: (rank) => rank.role },
  { title: "Rank", cell: (rank) => rank.rank },
  { title: "Node", cell: (rank) => rank.node },
  { title: "State", cell: (rank) => <StateBadge state={rank.state} /> },
  { title: "PID", cell: (rank) => rank.pid ?? "–" },
  { title: "Exit code", cell: (rank) => exitCode(rank.exit_code) },
  { title: "GPUs", cell: (rank) => rank.gpus.join(", ") || "–" },
];

export function Ranks({ ranks }: { ranks: Rank[] }) {
  const [chosen, setChosen] = useState<Rank["state"]>();
  const inState = (state?: Rank["state"]) => ranks.filter((rank) => !state || rank.state === state);
  const states = [...new Set(ranks.map((rank) => rank.state))].sort();
  // The last rank may have left the chosen state.
  const shown = states.find((state) => state === chosen);

  return (
    <>
      {ranks.length > RANKS_SEEN_AT_A_GLANCE && (
        <div class="card-row">
          <div class="segments">
            {[undefined, ...states].map((state) => (
              <button
                key={state}
                type="button"
                aria-current={state === shown}
                onClick={() => setChosen(state)}
              >
                {state ? `${inState(state).length} ${state}` : `All ${count(ranks.length, "rank")}`}
              </button>
            ))}
          </div>
        </div>
      )}
      <Table
        label="Ranks"
        layout="bounded"
        columns={COLUMNS}
        rows={inState(shown)}
        rowKey={({ role, rank }) => `${role}/${rank}`}
      />
    </>
  );
}

function exitCode(code: number | null): string {
  if (code === null) return "–";
  return code < 0 ? `signal ${-code}` : String(code);
}
