// Written by tabmesh. It passes Pi's events to `tabmesh hook`, and acts on the answers.
import { spawn } from "node:child_process";

const [PROGRAM = "tabmesh", , ...OPTIONS] = ["{hook}"];

/** Why a conversation starts, where Claude Code has another word for it.
 * @type {Record<string, string>} */
const SOURCES = { new: "clear", fork: "resume" };

/**
 * @typedef {import("@earendil-works/pi-coding-agent").ExtensionContext} Context
 * @typedef {object} Answer
 * @property {string} [additionalContext]
 * @property {string} [permissionDecisionReason]
 * @property {string} [reason]
 */

/**
 * Never fails: whatever goes wrong, Pi carries on as it would without tabmesh.
 * @param {object} call
 * @returns {Promise<Answer>}
 */
function hook(call) {
  return new Promise((resolve) => {
    const child = spawn(PROGRAM, ["hook", ...OPTIONS], { stdio: ["pipe", "pipe", "ignore"] });
    let printed = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      printed += text;
    });
    child.on("error", () => resolve({}));
    child.on("close", () => {
      try {
        const answer = JSON.parse(printed);
        resolve(answer.hookSpecificOutput ?? answer);
      } catch {
        resolve({});
      }
    });
    child.stdin.on("error", () => {}).end(JSON.stringify(call));
  });
}

/** @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi */
export default function tabmesh(pi) {
  /** @type {Promise<Answer>} */
  let last = Promise.resolve({});
  /** @type {string | undefined} */
  let briefing;
  /** Why the model's last answer failed. @type {string | undefined} */
  let error;
  /** The call that another extension may ask the person about. */
  let tool = {};

  /** Reports keep their order. @type {(name: string, context: Context, fields?: object) => Promise<Answer>} */
  const call = (name, { cwd, sessionManager }, fields) => {
    const [session_id, transcript_path] = [sessionManager.getSessionId(), sessionManager.getSessionFile()];
    last = last.then(() => hook({ hook_event_name: name, session_id, transcript_path, cwd, ...fields }));
    return last;
  };

  /** @type {(context: Context, source: string) => Promise<void>} */
  const start = async (context, source) => {
    briefing = (await call("SessionStart", context, { source })).additionalContext;
  };

  /** @param {string} content */
  const mail = (content) => ({ customType: "tabmesh", content, display: true });

  pi.registerMcpServer("tabmesh", { command: PROGRAM, args: ["mcp", ...OPTIONS], exposure: "direct" });

  pi.on("session_start", ({ reason }, context) => start(context, SOURCES[reason] ?? reason));
  pi.on("session_compact", (_, context) => start(context, "compact"));

  pi.on("before_agent_start", async (event, context) => {
    const prompt = event.messageType === "user" ? event.prompt : "";
    const { additionalContext } = await call("UserPromptSubmit", context, { prompt });
    if (briefing) event.systemPromptOptions.sections.tabmesh = briefing;
    return additionalContext ? { message: mail(additionalContext) } : undefined;
  });

  pi.on("tool_execution_start", ({ toolName, args }) => {
    tool = { tool_name: toolName, tool_input: args };
  });

  pi.on("ui_prompt_start", async (_, context) => {
    if (!context.isIdle()) await call("Dialog", context, tool);
  });

  pi.on("tool_call", async ({ toolName, input }, context) => {
    const answer = await call("PreToolUse", context, { tool_name: toolName, tool_input: input });
    const reason = answer.permissionDecisionReason;
    return reason ? { block: true, reason } : undefined;
  });

  pi.on("tool_result", async ({ content, structuredContent, parentToolCallId }, context) => {
    // The result of a script's call goes to that script, and not to the model.
    if (parentToolCallId) return undefined;
    tool = {};
    const { additionalContext: text } = await call("PostToolUse", context);
    return text ? { content: [...content, { type: "text", text }], structuredContent } : undefined;
  });

  pi.on("message_end", ({ message }) => {
    if (message.role !== "assistant") return;
    error = message.stopReason === "error" ? (message.errorMessage ?? "") : undefined;
  });

  pi.on("agent_before_settle", async ({ outcome, entries }, context) => {
    if (outcome !== "completed") return undefined;
    const { reason } = await call("Stop", context);
    if (!reason) return undefined;
    return { entries: [...entries, { type: "custom_message", ...mail(reason) }], continue: true };
  });

  pi.on("agent_settled", async ({ aborted }, context) => {
    if (aborted) await call("Interrupt", context);
    else if (error !== undefined) await call("Failure", context, { error });
  });
}
