/** The whole-file functions of `node:fs`, over `wasi:filesystem`. */

import { Buffer } from "node:buffer";
import { dirname } from "node:path";
import type { OutputStream } from "wasi:filesystem/preopens@0.2.12";
import { absolute, at, closing } from "./mounts.ts";

type Options = BufferEncoding | { encoding?: BufferEncoding | null; flag?: string } | null;

const FOLLOW = { symlinkFollow: true };
const READ_BYTES = 1n << 20n;

class Kind {
  readonly #type: string;

  constructor(type: string) {
    this.#type = type;
  }

  isFile(): boolean {
    return this.#type === "regular-file";
  }

  isDirectory(): boolean {
    return this.#type === "directory";
  }

  isSymbolicLink(): boolean {
    return this.#type === "symbolic-link";
  }
}

type Stats = Kind & { size: number; mtimeMs: number; mtime: Date };
type Dirent = Kind & { name: string; parentPath: string };

function settings(options?: Options): { encoding?: BufferEncoding | null; flag?: string } {
  return typeof options === "string" ? { encoding: options } : (options ?? {});
}

function hasCode(error: unknown, code: string): boolean {
  return (error as { code?: string }).code === code;
}

export function readFileSync(path: string, options?: Options): Buffer | string {
  const chunks: Uint8Array[] = [];
  at(path, "read", (mount, inside) =>
    closing(mount.openAt(FOLLOW, inside, {}, { read: true }), (file) => {
      for (let offset = 0n, isAtEnd = false; !isAtEnd; ) {
        const [chunk, ended] = file.read(READ_BYTES, offset);
        chunks.push(chunk);
        offset += BigInt(chunk.length);
        isAtEnd = ended || chunk.length === 0;
      }
    }),
  );
  const [bytes, { encoding }] = [Buffer.concat(chunks), settings(options)];
  if (!encoding) return bytes;
  // The engine's decoder is native, and Buffer's is interpreted.
  return /^utf-?8$/i.test(encoding)
    ? new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes)
    : bytes.toString(encoding);
}

function writeAll(stream: OutputStream, bytes: Uint8Array): void {
  for (let written = 0; written < bytes.length; ) {
    const chunk = bytes.subarray(written, written + Number(stream.checkWrite()));
    stream.write(chunk);
    stream.blockingFlush();
    written += chunk.length;
  }
}

export function writeFileSync(path: string, data: string | Uint8Array, options?: Options): void {
  const { encoding, flag = "w" } = settings(options);
  if (typeof data !== "string" && !(data instanceof Uint8Array)) throw new TypeError("a file takes text or bytes");
  const encode = (text: string): Uint8Array =>
    encoding ? Buffer.from(text, encoding) : new TextEncoder().encode(text);
  const bytes = typeof data === "string" ? encode(data) : data;
  const how = { create: !flag.includes("r"), truncate: flag.includes("w"), exclusive: flag.includes("x") };
  at(path, "write", (mount, inside) =>
    closing(mount.openAt(FOLLOW, inside, how, { write: true }), (file) =>
      closing(flag.includes("a") ? file.appendViaStream() : file.writeViaStream(0n), (to) => writeAll(to, bytes)),
    ),
  );
}

export function appendFileSync(path: string, data: string | Uint8Array, options?: Options): void {
  writeFileSync(path, data, { flag: "a", ...settings(options) });
}

export function copyFileSync(from: string, to: string): void {
  writeFileSync(to, readFileSync(from));
}

function stats(path: string, symlinkFollow: boolean): Stats {
  const found = at(path, "stat", (mount, inside) => mount.statAt({ symlinkFollow }, inside));
  const { seconds = 0n, nanoseconds = 0 } = found.dataModificationTimestamp ?? {};
  const mtimeMs = Number(seconds) * 1e3 + nanoseconds / 1e6;
  return Object.assign(new Kind(found.type), { size: Number(found.size), mtimeMs, mtime: new Date(mtimeMs) });
}

export function statSync(path: string): Stats {
  return stats(path, true);
}

export function lstatSync(path: string): Stats {
  return stats(path, false);
}

export function accessSync(path: string): void {
  statSync(path);
}

export function existsSync(path: string): boolean {
  try {
    return Boolean(statSync(path));
  } catch {
    return false;
  }
}

function entries(path: string): Dirent[] {
  const found: Dirent[] = [];
  at(path, "scandir", (mount, inside) =>
    closing(mount.openAt(FOLLOW, inside, { directory: true }, { read: true }), (folder) =>
      closing(folder.readDirectory(), (listing) => {
        for (let entry = listing.readDirectoryEntry(); entry; entry = listing.readDirectoryEntry()) {
          found.push(Object.assign(new Kind(entry.type), { name: entry.name, parentPath: path }));
        }
      }),
    ),
  );
  return found.sort((one, other) => (one.name < other.name ? -1 : 1));
}

export function readdirSync(
  path: string,
  { withFileTypes, recursive }: { withFileTypes?: boolean; recursive?: boolean } = {},
): (string | Dirent)[] {
  const walk = (prefix: string): (string | Dirent)[] =>
    entries(prefix ? `${path}/${prefix.slice(0, -1)}` : path).flatMap((entry) => [
      withFileTypes ? entry : prefix + entry.name,
      ...(recursive && entry.isDirectory() ? walk(`${prefix}${entry.name}/`) : []),
    ]);
  return walk("");
}

export function mkdirSync(path: string, { recursive }: { recursive?: boolean } = {}): void {
  if (recursive && existsSync(path) && statSync(path).isDirectory()) return;
  // Asking for the mount first ends the recursion at a path that is in none.
  at(path, "mkdir", (mount, inside) => {
    if (recursive) mkdirSync(dirname(absolute(path)), { recursive });
    mount.createDirectoryAt(inside);
  });
}

export function unlinkSync(path: string): void {
  at(path, "unlink", (mount, inside) => mount.unlinkFileAt(inside));
}

export function rmdirSync(path: string): void {
  at(path, "rmdir", (mount, inside) => mount.removeDirectoryAt(inside));
}

export function rmSync(path: string, { recursive, force }: { recursive?: boolean; force?: boolean } = {}): void {
  try {
    if (recursive && lstatSync(path).isDirectory()) {
      for (const { name } of entries(path)) rmSync(`${path}/${name}`, { recursive });
      rmdirSync(path);
    } else {
      unlinkSync(path);
    }
  } catch (error) {
    if (!(force && hasCode(error, "ENOENT"))) throw error;
  }
}

export function renameSync(from: string, to: string): void {
  const [toMount, toInside] = at(to, "rename", (mount, inside) => [mount, inside] as const);
  at(from, "rename", (mount, inside) => mount.renameAt(inside, toMount, toInside));
}
