// Prints the items most like the first argument, then recommendations for someone who likes every argument.
import { credentials, Metadata, type ServiceError } from "@grpc/grpc-js";
import {
  RecommenderServiceClient,
  RecommendRequest,
  type ScoredItem,
  SimilarItemsRequest,
} from "./gen/alsolike/v1/recommender";

type Answer = { items: ScoredItem[] };

// For a server with TLS, use credentials.createSsl().
const client = new RecommenderServiceClient(
  process.env.ALSOLIKE_SERVER ?? "127.0.0.1:50051",
  credentials.createInsecure(),
);
const metadata = new Metadata();
if (process.env.ALSOLIKE_TOKEN) metadata.set("authorization", `Bearer ${process.env.ALSOLIKE_TOKEN}`);

async function show(label: string, call: (done: (error: ServiceError | null, answer: Answer) => void) => void) {
  const answer = await new Promise<Answer>((resolve, reject) =>
    call((error, response) => (error ? reject(error) : resolve(response))),
  );
  for (const item of answer.items) console.log(`${label}\t${item.itemId}\t${item.score.toFixed(4)}`);
}

async function main(items: string[]) {
  if (items.length === 0) throw new Error("usage: npm start ITEM...");
  const options = { deadline: Date.now() + 10_000 };

  const similar = SimilarItemsRequest.create({ itemId: items[0], limit: 5 });
  await show("similar", (done) => client.similarItems(similar, metadata, options, done));

  const recommend = RecommendRequest.create({ likes: items.map((itemId) => ({ itemId })), limit: 5 });
  await show("recommended", (done) => client.recommend(recommend, metadata, options, done));
}

main(process.argv.slice(2))
  .catch((error: Error) => {
    console.error(error.message);
    process.exitCode = 1;
  })
  .finally(() => client.close());
