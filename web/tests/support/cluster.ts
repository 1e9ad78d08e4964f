import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

const BINARY = resolve(process.env.RANKYARD_BIN || join(import.meta.dirname, "../../../bin/rankyard"));

/** A real local cluster of two nodes with four slots each, in a temporary folder. */
export class Cluster {
  url = "";
  token = "";
  private serverPid = Number.NaN;
  private readonly jobs: string[] = [];

  private constructor(private readonly folder: string) {}

  static async create(): Promise<Cluster> {
    return new Cluster(await mkdtemp(join(tmpdir(), "rankyard-web-")));
  }

  async rankyard(...args: string[]): Promise<string> {
    const env = {
      ...process.env,
      RANKYARD_HOME: join(this.folder, "home"),
      RANKYARD_SERVER: undefined,
      RANKYARD_TOKEN: undefined,
    };
    const { stdout } = await promisify(execFile)(BINARY, args, { env, cwd: this.folder });
    return stdout.trim();
  }

  /** Starts whatever is not running, on the same port as before. */
  async up() {
    const port = this.url ? new URL(this.url).port : "0";
    const status = JSON.parse(
      await this.rankyard("up", "--agents=2", "--slots=4", `--port=${port}`, "--json"),
    );
    this.url = status.url;
    this.token = status.token;
    this.serverPid = status.server_pid;
  }

  killServer() {
    process.kill(this.serverPid, "SIGKILL");
  }

  async destroy() {
    await this.rankyard("down");
    await rm(this.folder, { recursive: true });
  }

  async createToken(name: string, ...flags: string[]): Promise<string> {
    return JSON.parse(await this.rankyard("tokens", "create", name, "--json", ...flags)).secret;
  }

  /** Submits a shell script as a job, and returns the job's id. */
  async run(name: string, script: string, ...flags: string[]): Promise<string> {
    const id = await this.rankyard(
      "run",
      "--detach",
      "--name",
      name,
      ...flags,
      "--no-python",
      "sh",
      "-c",
      script,
    );
    this.jobs.push(id);
    return id;
  }

  async cancelJobs() {
    for (const id of this.jobs.splice(0)) await this.rankyard("cancel", id);
  }

  /** Lets a test decide when a job goes on: `wait` is a shell command that blocks until `open` is called. */
  gate() {
    const file = join(this.folder, randomUUID());
    return { wait: `until [ -e '${file}' ]; do sleep 0.05; done`, open: () => writeFile(file, "") };
  }
}
