import { Buffer } from "node:buffer";
import { mkdir, readdir, readFile, rename, unlink, writeFile } from "node:fs/promises";
import { ToolError } from "./errors.ts";

/** In hexadecimal, such a key still fits a file's name. */
const MAX_KEY_BYTES = 120;
const SUFFIX = ".json";

/** JSON values by key, private to this plugin and this tenant. Every SDK keeps them the same way. */
export class Storage {
  readonly #folder: string;
  #writes = 0;

  constructor(data: string) {
    this.#folder = `${data}/storage`;
  }

  async get<T = unknown>(key: string): Promise<T | undefined> {
    const text = await unlessMissing(readFile(this.#path(key), "utf8"));
    return text === undefined ? undefined : JSON.parse(text);
  }

  async set(key: string, value: unknown): Promise<void> {
    // A call that is stopped halfway must not leave half a value.
    const [path, draft] = [this.#path(key), `${this.#folder}/draft${this.#writes++}`];
    await mkdir(this.#folder, { recursive: true });
    await writeFile(draft, JSON.stringify(value) ?? "null");
    await rename(draft, path);
  }

  /** Whether there was such a key. */
  async delete(key: string): Promise<boolean> {
    return (await unlessMissing(unlink(this.#path(key)).then(() => true))) ?? false;
  }

  /** In the order of their bytes. */
  async keys(): Promise<string[]> {
    const names = (await unlessMissing(readdir(this.#folder))) ?? [];
    const encoded = names.filter((name) => name.endsWith(SUFFIX)).map((name) => name.slice(0, -SUFFIX.length));
    return encoded.sort().map((hex) => Buffer.from(hex, "hex").toString());
  }

  #path(key: string): string {
    const bytes = Buffer.from(key);
    if (bytes.length < 1 || bytes.length > MAX_KEY_BYTES) {
      throw new ToolError(`a storage key has 1 to ${MAX_KEY_BYTES} bytes, not ${bytes.length}`);
    }
    return `${this.#folder}/${bytes.toString("hex")}${SUFFIX}`;
  }
}

async function unlessMissing<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if ((error as { code?: string }).code === "ENOENT") return undefined;
    throw error;
  }
}
