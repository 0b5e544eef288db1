// A random graph of targets: its pipeline, and what a clean build of it must give.
import type { seeded } from "../support/random.ts";
import type { Targets } from "./project.ts";

export type Random = ReturnType<typeof seeded>;

/** What a target writes: one file, a folder, the files of a glob, a file for each of its members, or nothing. */
type Shape = "file" | "folder" | "glob" | "members" | "gatherer";

export interface Node {
  readonly name: string;
  readonly shape: Shape;
  readonly needs: readonly Node[];
  /** It keeps only the first letter of its source, so that many edits leave its result as it was. */
  readonly isLossy: boolean;
  readonly readsParameter: boolean;
  /** Its members come from another target's value, and are not written in the pipeline. */
  readonly isListed: boolean;
  /** The text of its source. The script fails half way if this is `xx`. */
  source: string;
  /** The text of a link beside its source. */
  link: string;
  /** A comment in its script. */
  comment: number;
  members: string[];
}

export interface Instance {
  readonly name: string;
  /** Where it runs, as in `@t1-a/`. */
  readonly place: string;
  readonly node: Node;
  /** Equal keys here must be equal keys for the product, and different ones different. */
  readonly key: string;
  /** Each output as `contentsOf` gives it, or undefined if the script fails. */
  readonly outputs: Record<string, Record<string, string>> | undefined;
  /** A file among the outputs. */
  readonly file: string;
  /** What a dependent reads from it. */
  readonly text: string;
}

export function randomGraph(random: Random, size: number) {
  const nodes: Node[] = [];
  for (let index = 0; index < size; index++) {
    const shape = random.pick<Shape>(["file", "folder", "glob", "members", index > 1 ? "gatherer" : "members"]);
    // Between two targets with `for`, a bare name would select by id.
    const candidates = nodes.filter((node) => shape !== "members" || node.shape !== "members");
    nodes.push({
      name: `t${index}`,
      shape,
      needs: candidates.filter((node) => random.below(5) < 2 || (shape === "gatherer" && node === nodes.at(-1))),
      isLossy: random.below(2) === 0,
      readsParameter: random.below(3) === 0,
      isListed: shape === "members" && random.below(2) === 0,
      source: "aa",
      link: "p",
      comment: 0,
      members: ["m", "n"],
    });
  }
  return nodes;
}

/** The needs that write something, also those behind gatherers. */
export const writersBehind = (node: Node): Node[] =>
  node.needs.flatMap((need) => (need.shape === "gatherer" ? writersBehind(need) : [need]));

/**
 * `archive` is a folder that the folder outputs link to. With `inDirs`, a dependent names each member's file, since the
 * dir of a removed member stays. Otherwise it reads a glob, which would show any leftover.
 */
export function targetsOf(nodes: readonly Node[], archive: string, inDirs: boolean): Targets {
  const filesOf = ({ name, shape, members }: Node) => {
    if (shape === "file") return `@${name}/${name}.txt`;
    if (shape === "folder") return `@${name}/${name}/part/text`;
    if (shape === "glob") return `@${name}/${name}/*.txt`;
    return inDirs ? members.map((item) => `@${name}-${item}/${name}/${item}.txt`).join(" ") : `${name}/*.txt`;
  };
  const targets: Targets = {};
  for (const node of nodes) {
    const { name, shape } = node;
    const needs = node.needs.map((need) => need.name);
    if (shape === "gatherer") {
      targets[name] = { needs };
      continue;
    }
    const [output, file] = {
      file: [`${name}.txt`, `${name}.txt`],
      folder: [name, `${name}/part/text`],
      glob: [`${name}/*.txt`, `${name}/$letter.txt`],
      members: [`${name}/\${{ item }}.txt`, `${name}/$item.txt`],
    }[shape];
    const run = [
      `# ${node.comment}`,
      `read -r source <@/src/${name}/text; letter=\${source:0:1}`,
      ...(shape === "folder" ? [`mkdir -p ${name}/part ${name}/spare; ln -s ${archive} ${name}/archive`] : []),
      `echo half >${file}; [ $source != xx ]`,
      `used=$(cat /dev/null ${writersBehind(node).map(filesOf).join(" ")} | tr -d '\\n')`,
      `echo "$item$V$${node.isLossy ? "letter" : "source"}$(readlink @/src/${name}/link)($used)" >${file}`,
      ...(shape === "folder" ? [`[ $letter = a ] || chmod +x ${file}`] : []),
    ].join("\n");
    targets[name] = {
      ...(shape === "members" && { for: node.isListed ? `\${{ ${name}list }}` : node.members }),
      needs,
      env: node.readsParameter ? { V: "${{ params.v }}" } : {},
      inputs: [`@/src/${name}`],
      outputs: [output],
      run,
    };
    if (node.isListed) targets[`${name}list`] = { inputs: [`@/${name}.json`], run: `cat @/${name}.json >"$VALUE"` };
  }
  return targets;
}

/** The instances that a clean build of these nodes runs, given `--v`. Those behind a failure are left out. */
export function cleanBuild(nodes: readonly Node[], v: string, archive: string) {
  const instances: Instance[] = [];
  const instancesOf = (node: Node) => instances.filter((each) => each.node === node && each.file);
  const isBuilt = (node: Node) => instancesOf(node).length > 0 && instancesOf(node).every(({ outputs }) => outputs);
  for (const node of nodes) {
    const { name, shape, source, link } = node;
    if (node.isListed) {
      const key = `${name}list ${node.members}`;
      instances.push({ name: `${name}list`, place: "", node, key, outputs: {}, file: "", text: "" });
    }
    if (shape === "gatherer" || !writersBehind(node).every(isBuilt)) continue;
    const used = writersBehind(node).flatMap(instancesOf);
    const parameter = node.readsParameter ? v : "";
    for (const item of shape === "members" ? node.members : [""]) {
      const text = `${item}${parameter}${node.isLossy ? source[0] : source}${link}(${used.map((each) => each.text).join("")})`;
      const file = { file: `${name}.txt`, folder: `${name}/part/text`, glob: `${name}/${source[0]}.txt` }[
        shape as string
      ];
      const content = `${shape === "folder" && source[0] !== "a" ? "executable" : "file"}: ${text}\n`;
      const folder = { "": "folder", "/part": "folder", "/spare": "folder", "/archive": `link: ${archive}` };
      const outputs = {
        file: { [`${name}.txt`]: { "": content } },
        folder: { [name]: { ...folder, "/part/text": content } },
        glob: { [name]: { "": "folder", [`/${source[0]}.txt`]: content } },
        members: { [`${name}/${item}.txt`]: { "": content } },
      }[shape];
      instances.push({
        name: item ? `${name}:${item}` : name,
        place: item ? `@${name}-${item}/` : `@${name}/`,
        node,
        key: JSON.stringify([name, item, node.comment, source, link, parameter, used.map((each) => each.outputs)]),
        outputs: source === "xx" ? undefined : outputs,
        file: file ?? `${name}/${item}.txt`,
        text,
      });
    }
  }
  return instances;
}
