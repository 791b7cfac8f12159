// A loopback proxy that misbehaves as it is told.

import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";

/** `lose` passes the request on and drops the reply, `cut` drops the request, and a status is given in its place. */
type Fault = "lose" | "cut" | { status: number; retryAfter?: string };

export async function startProxy(target: string) {
  const faults: { method: string; fault: Fault; meanwhile?: () => Promise<unknown> }[] = [];
  const requests: http.IncomingMessage[] = [];

  const server = http.createServer(async (request, response) => {
    requests.push(request);
    const { fault, meanwhile } = (faults[0]?.method === request.method && faults.shift()) || {};
    await meanwhile?.();
    if (fault === "cut") return void response.destroy();
    if (typeof fault === "object")
      return void response.writeHead(fault.status, { "retry-after": fault.retryAfter ?? "0" }).end("<h1>");
    const { host: _, ...headers } = request.headers;
    const onward = http.request(
      target,
      { method: request.method, path: request.url, headers, agent: false },
      (reply) => {
        if (fault === "lose") reply.resume().on("end", () => response.destroy());
        else reply.pipe(response.writeHead(reply.statusCode ?? 0, reply.headers));
      },
    );
    request.pipe(onward);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    /** For the next request with this method. `meanwhile` runs when it has arrived. */
    next: (method: string, fault: Fault, meanwhile?: () => Promise<unknown>) =>
      faults.push({ method, fault, meanwhile }),
    close: () => server.close().closeAllConnections(),
  };
}
