// Plain Redis from Node. Run it with: npm install redis && node shop.mjs USER ITEM
import { createClient } from "redis";

const prefix = `recstore:{${process.env.RECSTORE_NAMESPACE || "default"}}`;
const redis = await createClient({ url: process.env.RECSTORE_URL }).connect();
const [user, item] = process.argv.slice(2);

async function list(name, owner) {
  const stored = await redis.hGet(`${prefix}:${name}`, owner);
  return stored ? JSON.parse(stored).items : [];
}

await redis.xAdd(`${prefix}:events`, "*", { user, item, type: "click", via: "for-you" });

// HGET has no fallback of its own, so a new user gets the popular list here.
const own = await list("recs", user);
const forYou = own.length ? own : await list("popular", "all");
console.log(JSON.stringify({ forYou, next: await list("next", item) }));

await redis.quit();
