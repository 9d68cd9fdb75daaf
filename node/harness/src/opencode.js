// Written by tabmesh. It passes opencode's events to `tabmesh hook`, and acts on the answers.
import { spawn } from "node:child_process";

const [PROGRAM = "tabmesh", ...ARGUMENTS] = ["{hook}"];

/**
 * @typedef {object} Answer
 * @property {string} [additionalContext]
 * @property {string} [permissionDecisionReason]
 * @property {{ behavior: "allow" | "deny" }} [decision]
 */

/**
 * Never fails: whatever goes wrong, opencode carries on as it would without tabmesh.
 * @param {object} call
 * @returns {Promise<Answer>}
 */
function hook(call) {
  return new Promise((resolve) => {
    const child = spawn(PROGRAM, ARGUMENTS, { stdio: ["pipe", "pipe", "ignore"] });
    let printed = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      printed += text;
    });
    child.on("error", () => resolve({}));
    child.on("close", () => {
      try {
        resolve(JSON.parse(printed).hookSpecificOutput);
      } catch {
        resolve({});
      }
    });
    child.stdin.on("error", () => {}).end(JSON.stringify(call));
  });
}

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Tabmesh = async ({ client, directory }) => {
  /** @type {Set<string>} */
  const subagents = new Set();
  /** How each session's turn has gone wrong. It may yet go on, as after compaction.
   * @type {Map<string, { name: string, data: { message?: unknown } }>} */
  const errors = new Map();
  /** The reply that each session is writing. A fork's copies of old ones are complete already.
   * @type {Map<string, { id: string, modelID: string, summary?: unknown }>} */
  const replies = new Map();
  /** @type {Promise<Answer>} */
  let last = Promise.resolve({});

  /** @type {(name: string, session?: string, fields?: object) => Promise<Answer>} */
  const call = (name, session, fields) => {
    const agent_id = session && subagents.has(session) ? session : undefined;
    const known = { hook_event_name: name, session_id: session, agent_id, cwd: directory };
    const answer = last.then(() => hook({ ...known, ...fields }));
    // Reports keep their order, but none waits for a person.
    if (name !== "PermissionRequest") last = answer;
    return answer;
  };
  let briefing = call("SessionStart");

  /** @param {{ id: string, sessionID: string, permission: string, patterns: string[], metadata?: { command?: string } }} asked */
  const permit = async ({ id, sessionID, permission, patterns, metadata }) => {
    const tool_input = { ...metadata, command: metadata?.command ?? patterns.join("\n") };
    const fields = { tool_name: permission, tool_input };
    const { decision } = await call("PermissionRequest", sessionID, fields);
    if (!decision) return;
    await client.postSessionIdPermissionsPermissionId({
      path: { id: sessionID, permissionID: id },
      body: { response: decision.behavior === "allow" ? "once" : "reject" },
    });
  };

  /** @param {string} session */
  const ended = (session) => {
    const error = errors.get(session);
    if (!error) return call("Idle", session);
    if (error.name === "MessageAbortedError") return call("Interrupt", session);
    return call("Failure", session, { error: String(error.data.message ?? error.name) });
  };

  return {
    event: async ({ event }) => {
      if (event.type === "session.created" && event.properties.info.parentID) {
        subagents.add(event.properties.info.id);
      } else if (event.type === "session.created" || event.type === "session.compacted") {
        briefing = call("SessionStart");
      } else if (event.type === "session.error") {
        const { sessionID, error } = event.properties;
        if (sessionID && error) errors.set(sessionID, error);
      } else if (event.type === "session.status" && event.properties.status.type === "busy") {
        errors.delete(event.properties.sessionID);
      } else if (event.type === "message.updated") {
        const { info } = event.properties;
        if (info.role === "assistant" && !info.time.completed) replies.set(info.sessionID, info);
      } else if (event.type === "message.part.updated") {
        const { part } = event.properties;
        const reply = replies.get(part.sessionID);
        if (part.type !== "step-finish" || reply?.id !== part.messageID) return;
        const { id, sessionID, tokens, cost } = part;
        const is_aside = subagents.has(sessionID) || reply.summary === true;
        const model = reply.modelID;
        await call("Usage", sessionID, { id, at: Date.now(), model, tokens, cost, is_aside });
      } else if (event.type === "session.idle") {
        await ended(event.properties.sessionID);
      } else if (String(event.type) === "question.asked") {
        // A subagent's question is put to the same person, so it names no session.
        await call("Question");
      } else if (String(event.type) === "permission.asked") {
        // The package's types do not list this event yet.
        permit(/** @type {Parameters<typeof permit>[0]} */ (event.properties)).catch(() => {});
      }
    },
    "experimental.chat.system.transform": async ({ sessionID }, { system }) => {
      const { additionalContext } = await briefing;
      if (additionalContext && !subagents.has(sessionID ?? "")) system.push(additionalContext);
    },
    "chat.message": async ({ sessionID }, { parts }) => {
      const texts = parts.flatMap((part) => (part.type === "text" ? [part] : []));
      const prompt = texts.map((part) => part.text).join("\n");
      const { additionalContext } = await call("UserPromptSubmit", sessionID, { prompt });
      if (additionalContext && texts[0]) texts[0].text += `\n\n${additionalContext}`;
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.TABMESH_CONVERSATION = sessionID;
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const answer = await call("PreToolUse", sessionID, { tool_name: tool, tool_input: args });
      if (answer.permissionDecisionReason) throw new Error(answer.permissionDecisionReason);
    },
    "tool.execute.after": async ({ sessionID }, result) => {
      const { additionalContext: text } = await call("PostToolUse", sessionID);
      if (!text) return;
      // An MCP tool's result comes in MCP's own form.
      if ("content" in result && Array.isArray(result.content)) {
        result.content.push({ type: "text", text });
      } else {
        result.output += `\n\n${text}`;
      }
    },
  };
};
