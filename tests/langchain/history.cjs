// Reads and writes a history with LangChain's own classes, as n8n does.
//
//   node history.cjs KIND URL KEY [MESSAGES]
//
// Adds MESSAGES, a JSON list of [type, fields], and prints the whole history in the same form.

const { AIMessage, HumanMessage, ToolMessage } = require("@langchain/core/messages");

const [kind, url, sessionId, messages = "[]"] = process.argv.slice(2);
const name = "n8n_chat_histories";

const stores = {
  postgres() {
    const { PostgresChatMessageHistory } = require("@langchain/community/stores/message/postgres");
    return new PostgresChatMessageHistory({ sessionId, tableName: name, poolConfig: { connectionString: url } });
  },
  redis() {
    const { RedisChatMessageHistory } = require("@langchain/redis");
    return new RedisChatMessageHistory({ sessionId, config: { url } });
  },
  mongodb() {
    const { MongoDBChatMessageHistory } = require("@langchain/mongodb");
    const { MongoClient } = require("mongodb");
    return new MongoDBChatMessageHistory({ sessionId, collection: new MongoClient(url).db().collection(name) });
  },
};

async function main() {
  const history = stores[kind]();
  const classes = { human: HumanMessage, ai: AIMessage, tool: ToolMessage };
  for (const [type, fields] of JSON.parse(messages)) await history.addMessage(new classes[type](fields));
  const read = (await history.getMessages()).map((message) => {
    const { content, tool_calls, tool_call_id } = message;
    return [message.getType(), { content, tool_calls, tool_call_id }];
  });
  process.stdout.write(JSON.stringify(read), () => process.exit());
}

main();
