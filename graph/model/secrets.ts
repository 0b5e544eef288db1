// Finds secrets however they are quoted, and keeps them out of a script's log and its value file.
//
// One rule covers the quoting of shells, JSON, Python, CSV, SQL, URLs and XML. A character is written as itself or as
// an escape that gives its number, and quoting signs (\ ' " $) may stand beside any that is not a letter or digit.
// So a/b' is found in a\/b\', a%2Fb%27 and 'a/b'\'''. The rule is written twice, since a host may have only bash.
import { quote } from "./shell.ts";

/** Values by the names of their variables. */
export type Secrets = Readonly<Record<string, string>>;

/** Shorter values, such as the 1 of a switch, would blot out half a log. */
const shortestSecret = 4;

/** What `masking` leaves in place of a value that held a secret. It is not JSON, so nothing can take it for a value. */
export const removedValue: string = "<removed: it held a secret>";

// These four mean the same to JavaScript, `sed -E` and `grep -E`.
const quotingSign = `["'$\\\\]`;
const numberedEscape = String.raw`(\\[uUx]?|%(25)*|&#x?)0*`;
const controlEscape = String.raw`\\[abefnrtvE]`;
const entity = "&[a-z]+;";

/** The base64 of a shorter value would be found by chance in a large file. */
const shortestEncoded = 8;

/**
 * A secret within longer base64, such as that of `user:secret`, reads in one of three ways, by how many bytes precede it.
 * The characters at its ends depend on its neighbours, and are left out.
 */
function inBase64(secret: string): string[] {
  const { length } = Buffer.from(secret);
  const encoded = (lead: string) =>
    Buffer.from(lead + secret)
      .toString("base64")
      .slice(Math.ceil((4 * lead.length) / 3), Math.floor((4 * (lead.length + length)) / 3));
  return length < shortestEncoded ? [] : ["", "x", "xx"].map(encoded);
}

/** What gives a secret away: the whole of it, each of its lines, and its base64. */
function partsOf(secrets: Secrets): string[] {
  const partsOfOne = (secret: string) => [secret, ...secret.split(/[\r\n]/).map(trimBlanks), ...inBase64(secret)];
  const parts = new Set(Object.values(secrets).flatMap(partsOfOne));
  return [...parts].filter((part) => Buffer.byteLength(part) >= shortestSecret);
}

const trimBlanks = (line: string): string => line.replace(/^[ \t]+|[ \t]+$/g, "");

function escapesOf(code: number): string {
  const hex = code.toString(16);
  return `${numberedEscape}(${[...new Set([hex, hex.toUpperCase(), code.toString(8), `${code}`])].join("|")});?`;
}

const literal = (code: number): string => `\\u${code.toString(16).padStart(4, "0")}`;

/** The ways to write a character other than as itself. One beyond ASCII may also be written byte by byte. */
function otherSpellings(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const ways = [escapesOf(code)];
  const inTurn = (units: readonly string[]) => ways.push(units.join(`${quotingSign}*`));
  if (code < 32) ways.push(controlEscape);
  if (/\s/.test(character)) ways.push(`(?!${literal(code)})[\\s+]`);
  if (/["&'<>]/.test(character)) ways.push(entity);
  if (code > 127) inTurn([...Buffer.from(character)].map((byte) => `(${literal(byte)}|${escapesOf(byte)})`));
  if (code > 0xffff) inTurn([0, 1].map((half) => escapesOf(character.charCodeAt(half))));
  return ways.join("|");
}

function patternOf(part: string): RegExp {
  // A run of quoting signs is matched as one, or a long row of them in the text would take exponential time.
  const units = part.match(new RegExp(`${quotingSign}+|.`, "gsu")) ?? [];
  const isSigns = (unit: string) => new RegExp(quotingSign).test(unit);
  const source = units.map((unit, index) => {
    const before = units[index - 1];
    if (isSigns(unit)) {
      const ways = [quotingSign, ...[...new Set(unit)].map(otherSpellings)].join("|");
      return `(${ways}){${unit.length}${before === undefined ? "" : ","}}`;
    }
    const itself = unit.split("").map((half) => literal(half.charCodeAt(0)));
    return `${before === undefined || isSigns(before) ? "" : `${quotingSign}*`}(${itself.join("")}|${otherSpellings(unit)})`;
  });
  return new RegExp(source.join("").replace(/\((?!\?)/g, "(?:"));
}

/**
 * Whether a text holds one of these secrets, in any spelling. The text may be decoded as UTF-8 or as Latin-1. Long
 * secrets are sought in pieces of about 128 characters, so chunks of a file need only overlap by 8 KiB.
 */
export function secretFinder(secrets: Secrets): (text: string) => boolean {
  const patterns = partsOf(secrets).flatMap((part) => (part.match(/.{1,128}(?:.{1,16}$)?/gsu) ?? []).map(patternOf));
  return (text) => patterns.some((pattern) => pattern.test(text));
}

/**
 * Bash for `__patterns LONGEST PLAIN SECRET...`, which prints extended regular expressions, those of long parts first
 * so that masking a short secret cannot break up a long one. An expression that passes LONGEST bytes keeps only its two
 * ends, with anything between. In parts over PLAIN bytes long, letters and digits are sought only as themselves.
 */
const patternsInBash = `__escapes() { printf -v ways '%s(%x|%X|%o|%d);?' ${quote(numberedEscape)} "$1" "$1" "$1" "$1"; }
__spellings() {
  local code byte size=1 index high gap=
  printf -v code %d "'$1"
  code=$((code & 255))
  if ((code < 128)); then
    taken=\${1:0:1}
    __escapes $code
    case $taken in
      [[:space:]]) spelled='[[:space:]+]' ;;
      [\\\\^]) spelled=\\\\$taken ;;
      [a-zA-Z0-9]) spelled=$taken ;;
      *) spelled=[$taken] ;;
    esac
    ((code >= 32)) || ways+=${quote(`|${controlEscape}`)}
    case $taken in [\\"\\&\\'\\<\\>]) ways+=${quote(`|${entity}`)} ;; esac
  else
    size=$((code < 224 ? 2 : code < 240 ? 3 : 4)) spelled=
    taken=\${1:0:size} code=$((code & 127 >> size))
    for ((index = 0; index < size; index++)); do
      printf -v byte %d "'\${1:index:1}"
      __escapes $((byte & 255))
      spelled+="$gap(\${1:index:1}|$ways)" gap=$signs
      ((index == 0)) || code=$((code << 6 | byte & 63))
    done
    if ((size == 4)); then
      __escapes $((0xd7c0 + (code >> 10))); high=$ways
      __escapes $((0xdc00 + (code & 1023))); spelled+="|$high$signs$ways"
    fi
    __escapes $code
  fi
  spelled="($spelled|$ways)"
}
__patterns() {
  local LC_ALL=C signs=${quote(`${quotingSign}*`)} longest=$1 plain=$2 sorted=() parts=() secret lead part rest head pattern taken spelled ways gap
  shift 2
  for secret; do
    parts+=("$secret")
    while IFS=$' \\t' read -r part; do
      [ "$part" = "$secret" ] || parts+=("$part")
    done < <(printf '%s\\n' "\${secret//$'\\r'/$'\\n'}")
    [ \${#secret} -lt ${shortestEncoded} ] || for lead in '' x xx; do
      part=$(printf %s "$lead$secret" | PATH=/usr/bin:/bin:$PATH base64) && part=\${part//$'\\n'}
      part=\${part:0:4 * (\${#lead} + \${#secret}) / 3}
      parts+=("\${part:(4 * \${#lead} + 2) / 3}")
    done
  done
  for part in "\${parts[@]}"; do
    [ \${#part} -ge ${shortestSecret} ] || continue
    rest=$part head= pattern= gap=
    while [ -n "$rest" ]; do
      taken=\${rest:0:64}
      taken=\${taken%%[!a-zA-Z0-9]*} spelled=$taken
      [ -n "$taken" ] && [ \${#part} -gt "$plain" ] || __spellings "\${rest:0:4}"
      pattern+=$gap$spelled gap=$signs rest=\${rest:\${#taken}}
      if ((\${#pattern} > longest && \${#rest} >= 16)); then
        head=\${head:-$pattern.*} pattern= gap=
      fi
    done
    sorted[9999999 - \${#part}]+=$head$pattern$'\\n'
  done
  printf %s "\${sorted[@]}"
}`;

/** BSD's sed takes no expression over 2,048 bytes, and the end of a secret may add 1,500 to this. */
const longestForSed = 400;

/** Linux takes no argument over 128 KiB. */
const longestArgument = 100_000;

/**
 * Bash that runs a script as a process of its own, with `errexit` and `pipefail`, and exits with its status. The values
 * of these variables are masked in all that it prints, and a `$VALUE` file that holds one is replaced by `removedValue`.
 * They are named, never spelled, and reach sed and grep through pipes. The wrapper outlasts the signals that end or
 * warn a script, and does not pass them on: send those to the process group.
 */
export function masking(script: string, secrets: Secrets): string {
  if (partsOf(secrets).length === 0) return script;
  const values = Object.keys(secrets)
    .map((name) => `"\${${name}-}"`)
    .join(" ");
  const signals = "HUP INT QUIT TERM USR1 USR2 XCPU";
  const tools = `trap '' ${signals}; export PATH=/usr/bin:/bin:$PATH LC_ALL=C`;
  const source =
    Buffer.byteLength(script) > longestArgument ? `<(printf %s ${quote(script)})` : `-c ${quote(script)} "$0"`;
  // sed stops at a last word, since a process left in the background may keep the pipe open. It prints by `w`, which
  // unlike its usual output is not buffered, so that the log can be followed.
  return `set +aeux
${patternsInBash}
trap : ${signals}
__masks=$(__patterns ${longestForSed} 0 ${values}) __end=end-of-script-$RANDOM$RANDOM$RANDOM
[ -n "$__masks" ] || __masks=$__end
{
  trap : ${signals}
  "$BASH" --norc -e -o pipefail ${source} 2>&1
  __status=$?
  ${tools}
  if [ -f "$VALUE" ] && [ -s "$VALUE" ] && grep -aqE -f <(__patterns 4000 128 ${values}) -- "$VALUE"; then
    rm -f -- "$VALUE" && echo ${quote(removedValue)} >"$VALUE"
  fi
  echo "$__end"
  exit $__status
} 2>/dev/null | {
  ${tools}
  sed -n -E -f <(
    printf '%s\\n' "/^$__end\\$/q" h "s/$__end\\$//"
    printf '%s\\n' "$__masks" | while IFS= read -r __mask; do printf 's/%s/***/g\\n' "$__mask"; done
    printf '%s\\n' 'w /dev/stderr' g "/$__end\\$/q"
  ) 2>&1
}
exit "\${PIPESTATUS[0]}"`;
}
