import { sha256 } from "../../graph/json.ts";
import type { Store } from "../../graph/store.ts";
import { type Artifact, artifactOf, describe, pull, push } from "./artifact.ts";
import { replaceDirectory } from "./beside.ts";
import { isLoopback, type Patience, usualPatience } from "./http.ts";
import { idPattern, isId, timeAfter } from "./ids.ts";
import { Registry } from "./registry.ts";
import { type Access, type Remote, Session } from "./registry-session.ts";
import { inParallel, trying } from "./transfer.ts";

const dated = new RegExp(`-${idPattern}$`);

/** The name itself, unless it is no tag, leaves no room for an id, or could be taken for another name's dated tag. */
const tagFor = (name: string): string =>
  /^\w[\w.-]{0,104}$/.test(name) && !dated.test(name)
    ? name
    : `${name.replace(/^\W|[^\w.-]/g, "_").slice(0, 88)}_${sha256(name).slice(0, 16)}`;

/** A name's tags: the moving one, and TAG-ID for each version. Another tool may have set only the moving one. */
class History {
  readonly #tag: string;

  constructor(
    readonly registry: Registry,
    name: string,
  ) {
    this.#tag = tagFor(name);
  }

  async #at(tag: string): Promise<Artifact | null> {
    const manifest = await this.registry.manifest(tag);
    return manifest && artifactOf(manifest);
  }

  current(): Promise<Artifact | null> {
    return this.#at(this.#tag);
  }

  async #dated(id: string): Promise<Artifact | null> {
    const artifact = isId(id) ? await this.#at(`${this.#tag}-${id}`) : null;
    if (artifact && artifact.version.id !== id) throw new Error(`the tag ${this.#tag}-${id} has been moved`);
    return artifact;
  }

  async ids(): Promise<string[]> {
    const stem = `${this.#tag}-`;
    return (await this.registry.tags())
      .flatMap((tag) => (tag.startsWith(stem) ? tag.slice(stem.length) : []))
      .filter(isId);
  }

  async all(): Promise<Artifact[]> {
    const found = [await this.current(), ...(await inParallel(await this.ids(), (id) => this.#dated(id)))];
    const byId = new Map(found.flatMap((artifact) => (artifact ? [[artifact.version.id, artifact]] : [])));
    return [...byId.values()].sort((a, b) => (a.version.id < b.version.id ? 1 : -1));
  }

  async find(id: string): Promise<Artifact> {
    const artifact = (await this.#dated(id)) ?? (await this.current());
    if (artifact?.version.id !== id) throw new Error(`it has no version ${JSON.stringify(id)}`);
    return artifact;
  }

  /** The moving tag goes last, once both versions are sure of a dated one. */
  async use(artifact: Artifact, before: Artifact | null): Promise<void> {
    for (const each of [before, artifact]) {
      if (each) await this.registry.tag(`${this.#tag}-${each.version.id}`, each.manifest);
    }
    await this.registry.tag(this.#tag, artifact.manifest);
  }

  /** Deleting takes all of a manifest's tags, so every moving tag is looked at first, and ours last. */
  async remove(id: string): Promise<void> {
    const artifact = await this.#dated(id);
    if (artifact) {
      const others = (await this.registry.tags()).filter((tag) => !dated.test(tag) && tag !== this.#tag);
      await inParallel(others, async (tag) => {
        if ((await this.registry.manifest(tag))?.equals(artifact.manifest))
          throw new Error(`${id} is in use as ${tag}`);
      });
    }
    if ((await this.current())?.version.id === id) throw new Error(`${id} is in use`);
    if (artifact) await this.registry.delete(artifact.manifest);
  }
}

function locate(url: string): Pick<Remote, "origin" | "repository"> {
  if (url.includes("@")) throw new Error("A registry's address takes no login or digest. Log in with `oras login`.");
  const [, host, repository] = /^oci:\/\/([\w.:[\]-]+)\/([a-z0-9][\w.-]*(?:\/[a-z0-9][\w.-]*)*)\/?$/i.exec(url) ?? [];
  if (!repository || !URL.canParse(`https://${host}`)) {
    throw new Error(`${url} is not a registry's address. Write oci://REGISTRY/REPOSITORY, with no tag.`);
  }
  const secure = new URL(`https://${host}`);
  // Repositories are in lower case, and the GitHub names that they are made of often are not.
  return { origin: isLoopback(secure) ? new URL(`http://${host}`) : secure, repository: repository.toLowerCase() };
}

export function ociStore(url: string, env: NodeJS.ProcessEnv = process.env, patience: Patience = usualPatience): Store {
  const remote: Remote = { ...locate(url), env, patience, granted: new Map() };
  const on = <A>(
    verb: string,
    name: string,
    access: Access,
    body: (history: History, signal: AbortSignal) => Promise<A>,
  ) =>
    trying(`${verb} ${name} in ${url}`, (signal) =>
      body(new History(new Registry(new Session(remote, access, signal)), name), signal),
    );
  return {
    url,
    current: (name) => on("look up", name, "pull", async (history) => (await history.current())?.version ?? null),
    versions: (name) =>
      on("list", name, "pull", async (history) => (await history.all()).map(({ version }) => version)),
    fetch: (name, { id }, dir, progress) =>
      on("fetch", name, "pull", async (history, signal) => {
        const artifact = await history.find(id);
        await replaceDirectory(dir, (fresh) => pull(history.registry, artifact, fresh, signal, progress));
      }),
    save: (name, dir, saving, progress) =>
      on("save", name, "pull,push", async (history, signal) => {
        const layers = await push(history.registry, dir, saving, signal, progress);
        const before = await history.current();
        const created = timeAfter(before ? [before.version.id, ...(await history.ids())] : []);
        const artifact = await describe(history.registry, layers, name, saving.notes, created);
        await history.use(artifact, before);
        return artifact.version;
      }),
    use: (name, { id }) =>
      on("roll back", name, "pull,push", async (history) =>
        history.use(await history.find(id), await history.current()),
      ),
    remove: (name, { id }) => on("prune", name, "pull,push,delete", (history) => history.remove(id)),
  };
}
