// Reads the ends of logs and the images for the page, from any host, within bounds and without secrets.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import {
  type Host,
  type HostError,
  Hosts,
  openHost,
  type Pipeline,
  reasonOf,
  secretFinder,
  secretsOf,
  together,
} from "../../graph/index.ts";
import { withoutCredentials } from "../../resources/credentials.ts";
import type { ImageFile } from "../../tasks/page-blocks.ts";

const limits = { logBytes: 16_384, logLines: 40, images: 300, imageBytes: 2_000_000, allImageBytes: 20_000_000 };

export interface Secrecy {
  holdsSecret(text: string): boolean;
  /** The text without the lines that hold a secret, and without the credentials in URLs. */
  censor(text: string): string;
}

/** Guards the secrets of every target, since a log is masked only for those of its own. */
export function secrecyOf({ targets }: Pipeline): Secrecy {
  const secrets = Object.values(targets).flatMap((definition) => Object.entries(secretsOf({ definition })));
  const holdsSecret = secretFinder(Object.fromEntries(secrets));
  const censor = (text: string) =>
    withoutCredentials(text).replace(/.+/g, (line) => (holdsSecret(line) ? "***" : line));
  return { holdsSecret, censor };
}

/** Either what was read, or why it was not. */
export type Reading<A> =
  { readonly read: A; readonly why?: undefined } | { readonly read?: undefined; readonly why: string };

const onHost = <A>(
  pipeline: Pipeline,
  name: string | undefined,
  act: (host: Host) => Effect.Effect<Reading<A>, HostError>,
): Effect.Effect<Reading<A>, never, Hosts> =>
  Effect.flatMap(Hosts, (hosts) => openHost(hosts, pipeline, name)).pipe(
    Effect.flatMap(act),
    Effect.catchAll((error) =>
      Effect.succeed({
        why: error._tag === "Waiting" ? `${name} is out of reach` : withoutCredentials(reasonOf(error)),
      }),
    ),
  );

/** At most `size` bytes, even of a file that is growing. */
const bytesIn = (host: Host, path: string, from: number, size: number) =>
  Effect.suspend(() => {
    const chunks: Uint8Array[] = [];
    let total = 0;
    const reading = Stream.runForEachWhile(host.stream(path, from), (chunk) => {
      chunks.push(chunk);
      total += chunk.length;
      return Effect.succeed(total <= size);
    });
    return Effect.map(reading, () => Buffer.concat(chunks).subarray(0, size));
  });

const gone = { why: "no such file is there now" };

/** The last lines of a log. Of a line that a progress bar wrote over, only the last form is kept. */
export const readLogEnd = (
  pipeline: Pipeline,
  name: string | undefined,
  path: string,
): Effect.Effect<Reading<string>, never, Hosts> =>
  onHost<string>(pipeline, name, (host) =>
    Effect.gen(function* () {
      const stat = yield* host.stat(path);
      if (stat?.type !== "file") return gone;
      const from = Math.max(0, stat.size - limits.logBytes);
      const lines = (yield* bytesIn(host, path, from, limits.logBytes)).toString().trimEnd().split(/\r*\n/);
      const whole = lines.slice(from > 0 && lines.length > 1 ? 1 : 0).slice(-limits.logLines);
      return { read: whole.map((line) => line.slice(line.lastIndexOf("\r") + 1)).join("\n") };
    }),
  );

const dataUrl = (type: string, bytes: Buffer): string => `data:image/${type};base64,${bytes.toString("base64")}`;

/** An SVG runs no script as an image. Inside a second SVG it stays an image, even if that is opened in a tab of its own. */
function inertSvg(bytes: Buffer, tag: string): string {
  const numbers = (name: string) =>
    (new RegExp(`\\s${name}=["']([^"'%]*)["']`).exec(tag)?.[1] ?? "").match(/[\d.]+/g)?.map(Number) ?? [];
  const [, , boxWidth, boxHeight] = numbers("viewBox");
  const size = `width="${numbers("width")[0] || boxWidth || 640}" height="${numbers("height")[0] || boxHeight || 480}"`;
  const outer = `<svg xmlns="http://www.w3.org/2000/svg" ${size}><image ${size} href="${dataUrl("svg+xml", bytes)}"/></svg>`;
  return dataUrl("svg+xml", Buffer.from(outer));
}

const signatures = { png: /^\x89PNG/, jpeg: /^\xff\xd8\xff/, gif: /^GIF8/, webp: /^RIFF.{4}WEBP/s };

export const isImageName = (path: string): boolean => /\.(png|jpe?g|gif|webp|svg)$/i.test(path);

function urlOf(bytes: Buffer, { holdsSecret }: Secrecy): Reading<string> {
  const text = bytes.toString("latin1");
  if (holdsSecret(text)) return { why: "it holds a secret" };
  const type = Object.entries(signatures).find(([, signature]) => signature.test(text))?.[0];
  if (type) return { read: dataUrl(type, bytes) };
  const tag = /<svg\s[^>]*/.exec(text.slice(0, 8192))?.[0];
  return tag ? { read: inertSvg(bytes, tag) } : { why: "it is not an image" };
}

/** Each image as a `data:` URL, as far as there is room. */
export const readImages = (
  pipeline: Pipeline,
  images: readonly ImageFile[],
  secrecy: Secrecy,
): Effect.Effect<ReadonlyMap<ImageFile, Reading<string>>, never, Hosts> =>
  Effect.gen(function* () {
    const ranked = images.toSorted((a, b) => a.rank - b.rank);
    const found = new Map<ImageFile, Reading<string>>(
      ranked.map((image) => [image, { why: `a page holds ${limits.images} images at most` }]),
    );
    const sized = yield* Effect.forEach(
      ranked.slice(0, limits.images),
      (image) =>
        onHost<number>(pipeline, image.host, (host) =>
          Effect.map(host.stat(image.path), (stat) => (stat?.type === "file" ? { read: stat.size } : gone)),
        ).pipe(Effect.map((size) => ({ image, size }))),
      together,
    );
    let room = limits.allImageBytes;
    const readings = sized.map(({ image, size: { read: size, why } }) => {
      const leaveOut = (why: string) => Effect.sync(() => found.set(image, { why }));
      if (size === undefined) return leaveOut(why);
      if (size > limits.imageBytes) return leaveOut(`it is over ${limits.imageBytes / 1e6} MB`);
      if (size > room) return leaveOut(`a page holds ${limits.allImageBytes / 1e6} MB of images at most`);
      room -= size;
      return onHost(pipeline, image.host, (host) =>
        Effect.map(bytesIn(host, image.path, 0, size), (bytes) => urlOf(bytes, secrecy)),
      ).pipe(Effect.map((url) => found.set(image, url)));
    });
    yield* Effect.all(readings, { concurrency: 4 });
    return found;
  });
