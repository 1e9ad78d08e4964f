import { useState } from "preact/hooks";
import { api, bodyOf, randomKey } from "../api/client";
import { useIsAdmin } from "../session/user";
import { ActionButton } from "../ui/ActionButton";
import { Card } from "../ui/Card";
import { Hint } from "../ui/Hint";

const DAY_SECONDS = 24 * 60 * 60;

export function AddNode({ isFirst }: { isFirst: boolean }) {
  const [token, setToken] = useState<{ name: string; join_command?: string }>();
  const title = isFirst ? "No nodes yet" : "Add a node";

  async function createToken() {
    const body = { name: `join-${randomKey().slice(0, 6)}`, lifetime_seconds: DAY_SECONDS };
    setToken(await bodyOf(api.POST("/api/v1/tokens", { body: { ...body, role: "join" } })));
  }

  if (!useIsAdmin()) {
    return isFirst ? (
      <Card title={title}>
        <Hint command="rankyard nodes add">An admin can add one.</Hint>
      </Card>
    ) : null;
  }
  return (
    <Card title={title} actions={!token && <ActionButton label="Make the command" act={createToken} />}>
      <Hint command={token?.join_command}>
        {token
          ? `Paste this on each machine. It is shown only now, and its token, ${token.name}, works for a day.`
          : "One pasted command makes a Linux machine a node."}
      </Hint>
    </Card>
  );
}
