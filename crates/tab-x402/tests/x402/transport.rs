use std::time::Duration;

use axum::Router;
use axum::extract::Path;
use axum::http::{HeaderMap, Method};
use axum::response::Redirect;
use axum::routing::any;
use tab_x402::system::{HttpOptions, HttpTransport, Reach, is_public};
use tab_x402::{Cut, Payment, Request, Transport, TransportError, exchange, wire};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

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
