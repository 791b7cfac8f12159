/** Node's globals that packages take for granted. The bundler puts them in where they are used. */

export { Buffer } from "node:buffer";
