// An editor's day with `troop acp`, through the official SDK. The test that runs this scripts the
// model, and checks the messages that are passed on to stdout against the protocol's schema.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import process from "node:process";
import { PassThrough, Readable, Writable } from "node:stream";

import * as acp from "@agentclientprotocol/sdk";

const [binary, cwd] = process.argv.slice(-2);

/** @type {acp.SessionUpdate[]} */
let updates = [];
/** @type {acp.RequestPermissionRequest[]} */
const questions = [];

/** @param {string} kind */
const all = (kind) => updates.filter((update) => update.sessionUpdate === kind);
/** @param {string} kind */
const textOf = (kind) => all(kind).map((update) => update.content.text).join("");

/**
 * @template T
 * @param {(agent: acp.ClientContext) => Promise<T>} work
 * @returns {Promise<T>}
 */
async function withTroop(work) {
  const troop = spawn(binary, ["acp"], { stdio: ["pipe", "pipe", "inherit"] });
  const exit = once(troop, "close");
  troop.stdout.pipe(process.stdout, { end: false });
  const input = Readable.toWeb(troop.stdout.pipe(new PassThrough()));
  const result = await acp
    .client({ name: "editor" })
    .onNotification("session/update", async ({ params: { sessionId, update }, agent }) => {
      updates.push(update);
      if (update.content?.text === "Pondering") {
        await agent.notify("session/cancel", { sessionId });
      }
    })
    .onRequest("session/request_permission", ({ params }) => {
      questions.push(params);
      const { optionId } = params.options.find((option) => option.kind === "allow_once");
      return { outcome: { outcome: "selected", optionId } };
    })
    .connectWith(acp.ndJsonStream(Writable.toWeb(troop.stdin), input), async (agent) => {
      const hello = await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION });
      assert.equal(hello.protocolVersion, acp.PROTOCOL_VERSION);
      assert.equal(hello.agentCapabilities.loadSession, true);
      return work(agent);
    });
  troop.stdin.end();
  assert.deepEqual(await exit, [0, null]);
  return result;
}

const sessionId = await withTroop(async (agent) => {
  const { sessionId, modes } = await agent.request("session/new", { cwd, mcpServers: [] });
  assert.equal(modes.currentModeId, "workspace");
  /** @param {string} text */
  const prompt = (text) => agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });

  assert.equal((await prompt("raise the price")).stopReason, "end_turn");
  assert.equal(textOf("agent_thought_chunk"), "Hm.");
  assert.equal(textOf("agent_message_chunk"), "It is 2 now.");
  assert.deepEqual(all("tool_call").map((call) => call.kind), ["think", "read", "edit", "edit"]);
  assert.deepEqual(all("plan").at(-1).entries.map((entry) => entry.content), ["Edit", "Tell"]);
  const contents = all("tool_call_update").flatMap((update) => update.content ?? []);
  const { path, oldText, newText } = contents.find((content) => content.type === "diff");
  assert.deepEqual([path, oldText, newText], [`${cwd}/price.txt`, "price = 1\n", "price = 2\n"]);
  assert.deepEqual(questions.map((it) => it.toolCall.toolCallId), [all("tool_call")[3].toolCallId]);

  assert.equal((await prompt("think for ever")).stopReason, "cancelled");
  await assert.rejects(prompt("fail"), /the script ran out/);
  return sessionId;
});

updates = [];
await withTroop(async (agent) => {
  const { sessions } = await agent.request("session/list", { cwd });
  assert.deepEqual(sessions.map((it) => [it.sessionId, it.title]), [[sessionId, "raise the price"]]);
  await agent.request("session/load", { sessionId, cwd, mcpServers: [] });
  await agent.request("session/close", { sessionId });
  assert.equal(textOf("user_message_chunk"), "raise the pricethink for everfail");
  assert.equal(all("tool_call").length, 4);
});
