//! Callers that hold connections and do little with them.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tab_core::AccountId;
use tab_x402::Transport;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;

use crate::rig::{Agent, Server, World, eventually, http_client, reply, site};

const EVENTS: &str = "GET /v1/events HTTP/1.1\r\nhost: tab\r\n\r\n";

/// Connects with a small buffer, and sends this.
async fn call(server: &Server, text: &str) -> TcpStream {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(64 << 10).unwrap();
    let mut stream = socket.connect(server.url.trim_start_matches("http://").parse().unwrap()).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn status(stream: &mut TcpStream) -> u16 {
    let mut line = [0; 12];
    stream.read_exact(&mut line).await.unwrap();
    std::str::from_utf8(&line[9..]).unwrap().parse().unwrap()
}

fn spend_of(agent: &Agent, url: &str) -> String {
    let body = json!({"tab": agent.tab, "url": url}).to_string();
    let headers = format!("authorization: Bearer {}\r\ncontent-length: {}", agent.token, body.len());
    format!("POST /v1/spend HTTP/1.1\r\nhost: tab\r\n{headers}\r\n\r\n{body}")
}

/// A spend on a new connection, which must be paid.
async fn pays(server: &Server, agent: &Agent, url: String) {
    let request = http_client().post(format!("{}/v1/spend", server.url)).bearer_auth(&agent.token);
    let sent = request.json(&json!({"tab": agent.tab, "url": url})).timeout(Duration::from_secs(100)).send();
    let reply: serde_json::Value = sent.await.unwrap().json().await.unwrap();
    assert!(reply["paid"].is_object(), "{reply}");
}

/// A seller that answers nobody until it is let go, and counts those who have come.
async fn slow_seller(world: &World) -> (String, AccountId, watch::Sender<bool>, Arc<AtomicUsize>) {
    let (gate, came) = (watch::Sender::new(false), Arc::new(AtomicUsize::new(0)));
    let (is_open, count) = (gate.subscribe(), came.clone());
    let shop = world.seller(move |seller, request| {
        let mut is_open = is_open.clone();
        count.fetch_add(1, Ordering::Relaxed);
        async move {
            drop(is_open.wait_for(|is_open| *is_open).await);
            seller.send(request).await
        }
    });
    let shop = shop.await;
    (shop.feed(1), shop.account, gate, came)
}

async fn is_dropped_reading(limits: &str, bytes_a_turn: usize) {
    let world = World::new(limits).await;
    let (server, goods) = (world.serve().await, "x".repeat(15 << 20));
    let (agent, size) = (server.open(&world, json!({})).await, goods.len());
    let url = site(move |_| std::future::ready(reply(200, &goods))).await;
    let mut stream = call(&server, &spend_of(&agent, &url)).await;
    assert_eq!(status(&mut stream).await, 200);
    let (mut buffer, mut read) = (vec![0; bytes_a_turn], 0);
    eventually("the reader to be dropped", async || {
        let is_reset = stream.take_error().unwrap().is_some() || stream.read_exact(&mut buffer).await.is_err();
        read += bytes_a_turn;
        assert!(read < size, "it read the whole reply");
        is_reset.then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_caller_that_stops_reading_is_dropped() {
    is_dropped_reading("limits = { request_timeout = '3s' }", 0).await;
}

#[tokio::test]
async fn a_caller_that_reads_a_little_now_and_then_is_dropped_too() {
    is_dropped_reading("limits = { request_timeout = '1h', send_timeout = '3s' }", 64 << 10).await;
}

#[cfg(unix)]
#[tokio::test]
async fn readers_of_events_never_use_up_the_open_files() {
    let world = World::new("limits.request_timeout = '1h'").await;
    let mut command = Command::new("/bin/sh");
    let few_files = r#"ulimit -Sn 64 && ulimit -Hn 128 && exec "$0" "$@""#;
    command.env_clear().args(["-c", few_files, env!("CARGO_BIN_EXE_tab")]);
    let server = Server::start_in(world.dir.path(), command).await;
    let agent = server.open(&world, json!({})).await;
    let mut readers = join_all((0..140).map(|_| call(&server, EVENTS))).await;
    pays(&server, &agent, world.shop.feed(1)).await;

    let statuses = join_all(readers.iter_mut().map(status)).await;
    let count = |wanted| statuses.iter().filter(|status| **status == wanted).count();
    assert_eq!((count(200), count(429)), (3, 137));
    assert!(server.log().iter().any(|line| line["files"] == 128), "the soft limit was not raised");
    drop(readers);
    eventually("a reader's place", async || (status(&mut call(&server, EVENTS).await).await == 200).then_some(()))
        .await;
}

#[tokio::test]
async fn silent_callers_give_way_and_a_spend_in_flight_does_not() {
    let world = World::new("limits = { connections = 10, request_timeout = '1h' }").await;
    let (server, (slow, seller, gate, came)) = (world.serve().await, slow_seller(&world).await);
    let agent = server.open(&world, json!({"allow": [seller, world.shop.account]})).await;
    let mut spending = call(&server, &spend_of(&agent, &slow)).await;
    eventually("the spend", async || (came.load(Ordering::Relaxed) == 1).then_some(())).await;

    let (spend, mut held) = (spend_of(&agent, &slow), Vec::new());
    let never_read = "GET /openapi.json HTTP/1.1\r\nhost: tab\r\n\r\n".repeat(300);
    for said in ["", "GET /hea", "GET /health HTTP/1.1\r\nhost: tab\r\n\r\n", &spend[..spend.len() - 5], &never_read] {
        held.extend(join_all((0..10).map(|_| call(&server, said))).await);
        pays(&server, &agent, world.shop.feed(1)).await;
    }
    assert_eq!(held[0].read(&mut [0]).await.unwrap(), 0);
    gate.send_replace(true);
    assert_eq!(status(&mut spending).await, 200);
}

#[tokio::test]
async fn one_tab_cannot_take_every_connection() {
    let world = World::new("limits.connections = 10").await;
    let (server, (slow, _, _gate, came)) = (world.serve().await, slow_seller(&world).await);
    let (greedy, other) = (server.open(&world, json!({})).await, server.open(&world, json!({})).await);
    let spend = spend_of(&greedy, &slow);
    let _held = join_all((0..20).map(|_| call(&server, &spend))).await;
    pays(&server, &other, world.shop.feed(1)).await;
    eventually("the tab's share", async || (came.load(Ordering::Relaxed) == 4).then_some(())).await;
}

#[tokio::test]
async fn hanging_up_makes_no_room_for_more_spends() {
    let world = World::new("limits.connections = 10").await;
    let (server, (slow, _, gate, came)) = (world.serve().await, slow_seller(&world).await);
    let agents = join_all((0..3).map(|_| server.open(&world, json!({})))).await;
    for (before, agent) in agents.iter().cycle().take(10).enumerate() {
        let _left = call(&server, &spend_of(agent, &slow)).await;
        eventually("the spend", async || (came.load(Ordering::Relaxed) > before).then_some(())).await;
    }
    let mut next = call(&server, "GET /health HTTP/1.1\r\nhost: tab\r\n\r\n").await;
    let is_full = || server.lines().iter().any(|line| line.contains("new callers wait"));
    eventually("a warning", async || is_full().then_some(())).await;
    assert!(next.try_read(&mut [0]).is_err(), "it got a seat");
    gate.send_replace(true);
    assert_eq!(status(&mut next).await, 200);
}
