/** The whole-file functions of `node:fs/promises`. */

import * as sync from "./sync.ts";

function promised<A extends unknown[], R>(work: (...given: A) => R): (...given: A) => Promise<R> {
  return async (...given) => work(...given);
}

export const access = promised(sync.accessSync);
export const appendFile = promised(sync.appendFileSync);
export const copyFile = promised(sync.copyFileSync);
export const lstat = promised(sync.lstatSync);
export const mkdir = promised(sync.mkdirSync);
export const readdir = promised(sync.readdirSync);
export const readFile = promised(sync.readFileSync);
export const rename = promised(sync.renameSync);
export const rm = promised(sync.rmSync);
export const rmdir = promised(sync.rmdirSync);
export const stat = promised(sync.statSync);
export const unlink = promised(sync.unlinkSync);
export const writeFile = promised(sync.writeFileSync);
