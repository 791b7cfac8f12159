// The approver's side, over the JSON API. Keep this token, and the waits' ids, away from the agents.

export interface WaitingRun {
  run: string;
  tenant: string;
  waiting: { id: string; kind: string; tool: string };
}

export interface Approver {
  /** The newest runs that wait, of the tenants that the token is for. */
  waiting(): Promise<WaitingRun[]>;
  /** The input that the held call would run with, for a person to look at. */
  input(run: WaitingRun): Promise<unknown>;
  /** Lets the call run, and resolves when it has ended or waits again. */
  approve(run: WaitingRun): Promise<void>;
  decline(run: WaitingRun, reason: string): Promise<void>;
}

export function approver(url: string, token: string): Approver {
  async function request<T>(method: string, path: string, body?: object): Promise<T> {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
    const response = await fetch(new URL(path, url), { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
    return (await response.json()) as T;
  }
  return {
    waiting: async () => (await request<{ runs: WaitingRun[] }>("GET", "/v1/runs?state=waiting")).runs,
    input: async ({ waiting }) =>
      (await request<{ waiting: { input: unknown } }>("GET", `/v1/waits/${waiting.id}`)).waiting.input,
    approve: ({ waiting }) => request("POST", `/v1/waits/${waiting.id}/approve`),
    decline: ({ waiting }, reason) => request("POST", `/v1/waits/${waiting.id}/decline`, { reason }),
  };
}
