use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, Method};
use axum::response::Redirect;
use axum::routing::any;
use tab_x402::system::{HttpOptions, HttpTransport, Proxy, Reach, is_public};
use tab_x402::{Cut, Payment, Request, Transport, TransportError, exchange, wire};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::watch;

async fn serve() -> u16 {
    let echo = async |method: Method, headers: HeaderMap| format!("{method} key={}", headers.contains_key("x-api-key"));
    let app = Router::new()
        .route("/echo", any(echo))
        .route("/loop", any(async || Redirect::temporary("/loop")))
        .route("/other", any(async || Redirect::to("/echo")))
        .route(
            "/to/{port}",
            any(async |Path(p): Path<u16>| Redirect::temporary(&format!("http://127.0.0.1:{p}/echo"))),
        );
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async { axum::serve(listener, app).await });
    port
}

fn guarded(allowed: &[&str]) -> HttpTransport {
    let reach = Reach::PublicAnd(allowed.iter().map(|host| host.parse().unwrap()).collect());
    HttpTransport::new(HttpOptions { reach, ..HttpOptions::default() }).unwrap()
}

async fn post(transport: &HttpTransport, url: String) -> Result<String, TransportError> {
    let mut request = Request { method: Method::POST, ..Request::get(url.parse().unwrap()) };
    request.headers.insert("x-api-key", "secret".parse().unwrap());
    Ok(String::from_utf8(exchange::ask(transport, request, 5).await?.1.body.into()).unwrap())
}

#[test]
fn the_classifier_knows_what_is_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.31.0.1 192.168.1.1 198.19.0.1 224.0.0.1 \
        255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1 fc00::1 fe80::1 ff02::1";
    for address in private.split(' ') {
        assert!(!is_public(address.parse().unwrap()), "{address}");
    }
    for address in "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808".split(' ') {
        assert!(is_public(address.parse().unwrap()), "{address}");
    }
}

#[tokio::test]
async fn loopback_is_refused_in_every_spelling_unless_listed() {
    let port = serve().await;
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let result = post(&guarded(&[]), format!("http://{host}:{port}/echo")).await;
        assert!(matches!(result, Err(TransportError::Forbidden(_))), "{host}: {result:?}");
    }
    for listed in ["127.0.0.0/8", "127.0.0.1", " LocalHost ", &format!("localhost:{port}")] {
        assert_eq!(post(&guarded(&[listed]), format!("http://localhost:{port}/echo")).await.unwrap(), "POST key=true");
    }
}

#[tokio::test]
async fn redirects_are_guarded_counted_and_lose_credentials() {
    let (first, second) = (serve().await, serve().await);
    let url = |path: &str| format!("http://127.0.0.1:{first}/{path}");
    let both = guarded(&["127.0.0.1"]);
    assert_eq!(post(&both, url(&format!("to/{first}"))).await.unwrap(), "POST key=true");
    assert_eq!(post(&both, url(&format!("to/{second}"))).await.unwrap(), "POST key=false");
    assert_eq!(post(&both, url("other")).await.unwrap(), "GET key=true");
    assert!(post(&both, url("loop")).await.unwrap_err().to_string().contains("more than 5"));
    let only_first = guarded(&[&format!("127.0.0.1:{first}")]);
    assert!(matches!(post(&only_first, url(&format!("to/{second}"))).await, Err(TransportError::Forbidden(_))));

    let payment = Payment { name: wire::PAYMENT_SIGNATURE, value: "e30=".parse().unwrap() };
    let paid = exchange::pay(&both, Request::get(url("other").parse().unwrap()), payment).await.unwrap();
    assert_eq!(paid.status, 303);
}

#[tokio::test]
async fn a_long_or_stalled_body_is_cut_and_keeps_its_status() {
    for (max_body, body, cut) in [(3, "abc", Cut::TooLarge), (100, "abcde", Cut::Interrupted)] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            let (mut socket, _) = listener.accept().await.unwrap();
            socket.readable().await.unwrap();
            socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\nabcde").await.unwrap();
            std::future::pending::<()>().await;
        });
        let options = HttpOptions { max_body, timeout: Duration::from_secs(1), ..HttpOptions::default() };
        let response = HttpTransport::new(options).unwrap().send(Request::get(url.parse().unwrap())).await.unwrap();
        assert_eq!((response.status.as_u16(), &*response.body, response.cut), (200, body.as_bytes(), Some(cut)));
    }
}

/// Answers each request with its own head, never closes first, and counts its connections: those open, and all.
async fn parrot(connections: &Arc<watch::Sender<(u32, u32)>>) -> String {
    let (listener, connections) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), connections.clone());
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let (mut socket, connections) = (BufReader::new(listener.accept().await.unwrap().0), connections.clone());
            connections.send_modify(|(open, all)| (*open, *all) = (*open + 1, *all + 1));
            tokio::spawn(async move {
                let mut head = String::new();
                while socket.read_line(&mut head).await.is_ok_and(|read| read > 0) {
                    if head.ends_with("\r\n\r\n") {
                        let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{head}", head.len());
                        socket.write_all(reply.as_bytes()).await.unwrap();
                        head.clear();
                    }
                }
                connections.send_modify(|(open, _)| *open -= 1);
            });
        }
    });
    url
}

#[tokio::test]
async fn a_request_has_a_user_agent_and_an_empty_post_has_a_length() {
    let (url, transport) = (parrot(&Arc::default()).await, guarded(&["127.0.0.1"]));
    let head = async |request| String::from_utf8(transport.send(request).await.unwrap().body.into()).unwrap();
    let mut get = Request::get(url.parse().unwrap());
    for (method, has_length) in [(Method::GET, false), (Method::POST, true), (Method::PUT, true), (Method::PATCH, true)]
    {
        let head = head(Request { method, ..get.clone() }).await;
        assert!(head.contains("user-agent: x402-client\r\n"), "{head}");
        assert_eq!(head.contains("content-length: 0\r\n"), has_length, "{head}");
    }
    get.headers.insert("user-agent", "mine/1".parse().unwrap());
    let head = head(get).await;
    assert!(head.contains("user-agent: mine/1") && !head.contains("x402-client"), "{head}");
}

#[tokio::test]
async fn only_so_many_connections_are_kept_however_many_hosts_are_asked() {
    let (connections, mut urls) = (Arc::default(), Vec::new());
    let transport = HttpTransport::new(HttpOptions { idle_connections: 3, ..HttpOptions::default() }).unwrap();
    for _ in 0..10 {
        urls.push(parrot(&connections).await);
    }
    for url in urls.iter().chain(&urls[..3]) {
        post(&transport, url.clone()).await.unwrap();
    }
    let mut counts = connections.subscribe();
    assert_eq!(*counts.wait_for(|(open, _)| *open <= 3).await.unwrap(), (3, 10));
}

#[tokio::test]
async fn a_proxy_gets_what_the_guard_permits_and_nothing_for_loopback() {
    let (proxy, near) =
        (parrot(&Arc::default()).await.replace("//", "//tab:hunter%2F2@"), parrot(&Arc::default()).await);
    let reach =
        Reach::PublicAnd(["seller.test", near.split('/').nth(2).unwrap()].map(|host| host.parse().unwrap()).into());
    let options = HttpOptions { reach, proxy: Proxy::at(&proxy), ..HttpOptions::default() };
    assert!(!format!("{options:?}").contains("hunter"));
    let transport = HttpTransport::new(options).unwrap();

    let far = post(&transport, "http://seller.test/feed".to_owned()).await.unwrap();
    assert!(far.starts_with("POST http://seller.test/feed ") && far.contains("Basic dGFiOmh1bnRlci8y"), "{far}");
    let near = post(&transport, near).await.unwrap();
    assert!(near.starts_with("POST / ") && !near.contains("Basic"), "{near}");
    let refused = post(&transport, parrot(&Arc::default()).await).await;
    assert!(matches!(refused, Err(TransportError::Forbidden(_))), "{refused:?}");
}
