//! A nearest-neighbour service. Requests that arrive while the device is busy share the next launch.

use falx::prelude::*;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

pub type Vector = [f32; 16];

/// The most requests in one launch, and so the most that wait for one. Past that, clients wait to be let in.
const BATCH: usize = 1024;

/// The position of the entry that is closest to `query`. The host can call this too.
#[device]
pub fn nearest(catalogue: &[Vector], query: Vector) -> u32 {
    let mut best = 0;
    let mut least = f32::INFINITY;
    for (position, entry) in catalogue.iter().enumerate() {
        let distance: f32 = entry.iter().zip(&query).map(|(&a, &b)| (a - b) * (a - b)).sum();
        if distance < least {
            best = position as u32;
            least = distance;
        }
    }
    best
}

struct Request {
    query: Vector,
    reply: oneshot::Sender<falx::Result<u32>>,
}

#[derive(Clone)]
pub struct Client(mpsc::Sender<Request>);

impl Client {
    /// The answer, or `None` if the service has stopped. Dropping the future cancels the request, at any moment.
    pub async fn nearest(&self, query: Vector) -> Option<falx::Result<u32>> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Request { query, reply }).await.ok()?;
        answer.await.ok()
    }
}

/// Starts the service. It ends when the last client is dropped, and gives the size of each batch that it launched.
pub fn start(catalogue: Buffer<Vector>) -> (Client, JoinHandle<Vec<usize>>) {
    let (sender, mut requests) = mpsc::channel::<Request>(BATCH);
    let task = tokio::spawn(async move {
        let mut batch = Vec::new();
        let mut sizes = Vec::new();
        while requests.recv_many(&mut batch, BATCH).await > 0 {
            batch.retain(|request| !request.reply.is_closed());
            if batch.is_empty() {
                continue;
            }
            sizes.push(batch.len());
            let answers = answer(&catalogue, batch.iter().map(|request| request.query).collect()).await;
            for (position, request) in batch.drain(..).enumerate() {
                // A client that has left since the launch misses its answer, and nothing else happens.
                _ = request.reply.send(answers.as_ref().map(|answers| answers[position]).map_err(Clone::clone));
            }
        }
        sizes
    });
    (Client(sender), task)
}

/// If this is dropped half way, the queue keeps the buffers until the device has finished with them.
async fn answer(catalogue: &Buffer<Vector>, queries: Vec<Vector>) -> falx::Result<Vec<u32>> {
    let queue = catalogue.queue();
    let queries = queue.upload(&queries)?;
    let mut answers = queue.allocate::<u32>(queries.len())?;
    let search = launch!(|item: Item<1>, &catalogue, &queries, &mut answers| {
        let [i] = item.id();
        answers[i] = nearest(catalogue, queries[i]);
    });
    search.range(queries.len()).await?;
    answers.download().await
}
