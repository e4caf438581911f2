// Makes a plain, a streamed, a tool and a counting call with one official SDK, configured by the environment alone, and
// then calls until the budget is gone. It prints one line for each.
const model = process.env.PROCTOR_MODEL;
const schema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
const user = (content) => ({ role: "user", content });

async function joined(stream, textOf) {
  let text = "";
  for await (const event of await stream) text += textOf(event) ?? "";
  return text;
}

const clients = {
  async "openai-chat"() {
    const { completions } = new (await import("openai")).default().chat;
    const tools = [{ type: "function", function: { name: "weather", parameters: schema } }];
    const ask = async (messages, more) => (await completions.create({ model, messages, ...more })).choices[0].message;
    return {
      plain: async () => (await ask([user("plain")])).content,
      stream: () =>
        joined(completions.create({ model, messages: [user("plain")], stream: true }), (e) => e.choices[0]?.delta.content),
      async tool() {
        const said = await completions.stream({ model, messages: [user("tool")], tools }).finalMessage();
        const [call] = said.tool_calls;
        const result = { role: "tool", tool_call_id: call.id, content: JSON.parse(call.function.arguments).city };
        return (await ask([user("tool"), said, result], { tools })).content;
      },
    };
  },

  async "openai-responses"() {
    const { responses } = new (await import("openai")).default();
    const tools = [{ type: "function", name: "weather", parameters: schema, strict: false }];
    return {
      plain: async () => (await responses.create({ model, input: "plain" })).output_text,
      stream: () => joined(responses.create({ model, input: "plain", stream: true }), (event) => event.delta),
      async tool() {
        const { output } = await responses.stream({ model, input: "tool", tools }).finalResponse();
        const call = output.at(-1);
        const result = { type: "function_call_output", call_id: call.call_id, output: JSON.parse(call.arguments).city };
        return (await responses.create({ model, input: [user("tool"), ...output, result], tools })).output_text;
      },
      count: async () => (await responses.inputTokens.count({ model, input: "plain" })).input_tokens,
    };
  },

  async "anthropic-messages"() {
    const { messages } = new (await import("@anthropic-ai/sdk")).default();
    const tools = [{ name: "weather", input_schema: schema }];
    const request = (said, more) => ({ model, max_tokens: 100, messages: said, ...more });
    return {
      plain: async () => (await messages.create(request([user("plain")]))).content[0].text,
      stream: () => joined(messages.create(request([user("plain")], { stream: true })), (event) => event.delta?.text),
      async tool() {
        const { role, content } = await messages.stream(request([user("tool")], { tools })).finalMessage();
        const call = content.at(-1);
        const result = user([{ type: "tool_result", tool_use_id: call.id, content: call.input.city }]);
        return (await messages.create(request([user("tool"), { role, content }, result], { tools }))).content[0].text;
      },
      count: async () => (await messages.countTokens({ model, messages: [user("plain")] })).input_tokens,
    };
  },

  async gemini() {
    const { models, chats } = new (await import("@google/genai")).GoogleGenAI({});
    const tools = [{ functionDeclarations: [{ name: "weather", parametersJsonSchema: schema }] }];
    return {
      plain: async () => (await models.generateContent({ model, contents: "plain" })).text,
      stream: () => joined(models.generateContentStream({ model, contents: "plain" }), (event) => event.text),
      async tool() {
        const chat = chats.create({ model, config: { tools } });
        const [{ id, name, args }] = (await chat.sendMessage({ message: "tool" })).functionCalls;
        return (await chat.sendMessage({ message: { functionResponse: { id, name, response: { output: args.city } } } })).text;
      },
      count: async () => (await models.countTokens({ model, contents: "plain" })).totalTokens,
    };
  },
};

const steps = await clients[process.argv[2] ?? process.env.PROCTOR_API]();
for (const [name, step] of Object.entries(steps)) console.log(`${name}: ${await step()}`);
try {
  for (;;) await steps.plain();
} catch (error) {
  console.log(`end: ${error.status}`);
}
