import { useState } from "preact/hooks";
import { api, bodyOf, randomKey } from "../api/client";
import { ActionButton } from "../ui/ActionButton";
import { Card } from "../ui/Card";
import { Hint } from "../ui/Hint";

export function AddNode({ isFirst }: { isFirst: boolean }) {
  const [token, setToken] = useState<{ name: string; secret: string }>();
  const isLoopback = /^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname);

  async function createToken() {
    setToken(
      await bodyOf(
        api.POST("/api/v1/tokens", { body: { name: `nodes-${randomKey().slice(0, 6)}`, kind: "agent" } }),
      ),
    );
  }

  return (
    <Card
      title={isFirst ? "No nodes yet" : "Add a node"}
      actions={!token && <ActionButton label="Create a token" act={createToken} />}
    >
      <Hint command={`RANKYARD_TOKEN=${token?.secret ?? "TOKEN"} rankyard agent --server ${location.origin}`}>
        Run this on each machine.{" "}
        {token ? `The token ${token.name} is shown only now.` : "One agent token does for all of them."}
        {isLoopback && " On another machine, put in the server's address."}
      </Hint>
    </Card>
  );
}
