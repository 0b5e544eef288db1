// The oci:// store: versions of directories as tags in a container registry.
import { type Store, sha256 } from "../../graph/index.ts";
import type { RetryPolicy } from "../http.ts";
import { isLoopback } from "../proxy.ts";
import { type Artifact, artifactOf, makeArtifact, pull, push } from "./artifact.ts";
import { replaceDirectory } from "./beside.ts";
import { idPattern, isId, timeAfter } from "./ids.ts";
import { digestOf, Registry } from "./registry.ts";
import { type Access, type RegistryRepository, RegistrySession } from "./registry-session.ts";
import { inParallel, trying } from "./transfer.ts";

const usualPolicy: RetryPolicy = { pauses: [250, 1000, 4000], timeout: 120_000 };

const datedTag = new RegExp(`-${idPattern}$`);

/** A name's tag. It gets a hash if the name is not a valid tag, is too long to add an id to, or already ends in an id. */
const tagFor = (name: string): string =>
  /^\w[\w.-]{0,104}$/.test(name) && !datedTag.test(name)
    ? name
    : `${name.replace(/^\W|[^\w.-]/g, "_").slice(0, 88)}_${sha256(name).slice(0, 16)}`;

/** A name's tags: the moving tag TAG for the version in use, and a dated tag TAG-ID for each. oras sets only the first. */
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

  /** Puts a version in use. It and the one before get their dated tags first, so that a kill loses neither. */
  async use(artifact: Artifact, before: Artifact | null): Promise<void> {
    for (const each of [before, artifact]) {
      if (each) await this.registry.tag(`${this.#tag}-${each.version.id}`, each.manifest);
    }
    await this.registry.tag(this.#tag, artifact.manifest);
  }

  /** Deletes a version unless a moving tag points to it, since deleting a manifest also deletes all of its tags. */
  async remove(id: string, deleteManifest: (manifest: Buffer) => Promise<void>): Promise<void> {
    const artifact = await this.#dated(id);
    if (artifact) {
      const others = (await this.registry.tags()).filter((tag) => !datedTag.test(tag) && tag !== this.#tag);
      await inParallel(others, async (tag) => {
        if ((await this.registry.manifest(tag))?.equals(artifact.manifest))
          throw new Error(`${id} is in use as ${tag}`);
      });
    }
    if ((await this.current())?.version.id === id) throw new Error(`${id} is in use`);
    if (artifact) await deleteManifest(artifact.manifest);
  }
}

function locate(url: string): Pick<RegistryRepository, "origin" | "repository"> {
  if (url.includes("@")) throw new Error("A registry's address takes no login or digest. Log in with `oras login`.");
  const [, host, repository] = /^oci:\/\/([\w.:[\]-]+)\/([a-z0-9][\w.-]*(?:\/[a-z0-9][\w.-]*)*)\/?$/i.exec(url) ?? [];
  if (!repository || !URL.canParse(`https://${host}`)) {
    throw new Error(`${url} is not a registry's address. Write oci://REGISTRY/REPOSITORY, with no tag.`);
  }
  const secure = new URL(`https://${host}`);
  // Repositories are in lower case, and the GitHub names that they are made of often are not.
  return { origin: isLoopback(secure) ? new URL(`http://${host}`) : secure, repository: repository.toLowerCase() };
}

/** `ghcr` is the host of GitHub's registry. */
export function ociStore(
  url: string,
  env: NodeJS.ProcessEnv = process.env,
  policy: RetryPolicy = usualPolicy,
  ghcr: string = "ghcr.io",
): Store {
  const remote: RegistryRepository = { ...locate(url), env, policy, granted: new Map() };
  const on = <A>(
    verb: string,
    name: string,
    access: Access,
    body: (history: History, signal: AbortSignal) => Promise<A>,
  ) =>
    trying(`${verb} ${name} in ${url}`, (signal) =>
      body(new History(new Registry(new RegistrySession(remote, access, signal)), name), signal),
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
        const artifact = await makeArtifact(history.registry, layers, name, saving.notes, created);
        await history.use(artifact, before);
        return artifact.version;
      }),
    use: (name, { id }) =>
      on("roll back", name, "pull,push", async (history) =>
        history.use(await history.find(id), await history.current()),
      ),
    remove: (name, { id }) =>
      remote.origin.host === ghcr
        ? on("prune", name, "pull", async (history, signal) => {
            const { deleteFromGhcr } = await import("./ghcr.ts");
            await history.remove(id, (manifest) => deleteFromGhcr(remote.repository, digestOf(manifest), signal));
          })
        : on("prune", name, "pull,push,delete", (history) =>
            history.remove(id, (manifest) => history.registry.delete(manifest)),
          ),
  };
}
