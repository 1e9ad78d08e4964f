import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { expect } from "@playwright/test";
import type { Job } from "../../src/api/types";

const JOBS = join(import.meta.dirname, "../jobs");
const BINARY = resolve(process.env.RANKYARD_BIN || join(import.meta.dirname, "../../../bin/rankyard"));

/** A real local cluster of two nodes, in a temporary folder. */
export class Cluster {
  url = "";
  token = "";
  private serverPid = Number.NaN;
  private databaseUrl = "";
  private readonly replicas: { kill(): Promise<unknown> }[] = [];

  private constructor(
    private readonly folder: string,
    private readonly slots: number,
  ) {}

  static async create(slots: number): Promise<Cluster> {
    const folder = await mkdtemp(join(tmpdir(), "rankyard-web-"));
    await cp(JOBS, join(folder, "work"), { recursive: true });
    return new Cluster(folder, slots);
  }

  async rankyard(...args: string[]): Promise<string> {
    const env = {
      ...process.env,
      RANKYARD_HOME: join(this.folder, "home"),
      RANKYARD_SERVER: undefined,
      RANKYARD_TOKEN: undefined,
      CUDA_VISIBLE_DEVICES: "", // the tests count slots in cores, on any machine
    };
    const { stdout } = await promisify(execFile)(BINARY, args, { env, cwd: join(this.folder, "work") });
    return stdout.trim();
  }

  /** Starts whatever is not running, on the same port as before. */
  async up() {
    const port = this.url ? new URL(this.url).port : "0";
    const status = JSON.parse(
      await this.rankyard("up", "--agents=2", `--slots=${this.slots}`, `--port=${port}`, "--json"),
    );
    this.url = status.url;
    this.token = status.token;
    this.serverPid = status.server_pid;
    this.databaseUrl = status.database_url;
  }

  /** Starts one more server on the cluster's database, with TLS. */
  async addReplica() {
    const env = { RANKYARD_DATABASE_URL: this.databaseUrl };
    const server = spawn(BINARY, ["server", "--listen=127.0.0.1:0", "--tls"], { env });
    const ended = once(server, "exit");
    const kill = () => {
      server.kill("SIGKILL");
      return ended;
    };
    this.replicas.push({ kill });
    let log = "";
    server.stderr.on("data", (text) => {
      log += text;
    });
    await expect.poll(() => log).toContain("fingerprint");
    return { port: Number(/url=\S+:(\d+)/.exec(log)?.[1]), kill };
  }

  async killReplicas() {
    for (const replica of this.replicas.splice(0)) await replica.kill();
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
  run(name: string, script: string, ...flags: string[]): Promise<string> {
    return this.submit("--name", name, ...flags, "--no-python", "sh", "-c", script);
  }

  /** Submits tests/jobs/fit.py. */
  train(name: string, ...flags: string[]): Promise<string> {
    return this.submit("--name", name, ...flags, "fit.py");
  }

  submit(...args: string[]): Promise<string> {
    return this.rankyard("run", "--detach", ...args);
  }

  async job(id: string): Promise<Job> {
    return JSON.parse(await this.rankyard("show", id, "--json"));
  }

  async cancelJobs() {
    const active = async (): Promise<Job[]> =>
      JSON.parse(await this.rankyard("jobs", "--state=running,queued", "--json"));
    for (const { id } of await active()) await this.rankyard("cancel", id);
    await expect.poll(active).toEqual([]);
  }

  /** Lets a test decide when a job goes on: `wait` is a shell command that blocks until `open` is called. */
  gate() {
    const file = join(this.folder, randomUUID());
    return { file, wait: `until [ -e '${file}' ]; do sleep 0.05; done`, open: () => writeFile(file, "") };
  }
}
