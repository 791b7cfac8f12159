/**
 * Any version of a framework may be installed beside witfold, as many programs use no adapter for it. But one with other
 * hooks could lose a person's answer, so an adapter takes only `oldest` and the later releases of its major version.
 */
export function requireVersion({ name, version }: { name: string; version: string }, oldest: string): void {
  const major = Number.parseInt(oldest, 10);
  if (Number.parseInt(version, 10) === major && version.localeCompare(oldest, "en", { numeric: true }) >= 0) return;
  throw new Error(`witfold's adapter needs ${name} ${oldest} or a later ${major}, and ${version} is installed`);
}
