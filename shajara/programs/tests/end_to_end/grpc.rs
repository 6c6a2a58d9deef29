//! A tonic service whose methods are async routines, under `Scope::layer`.
//!
//! The trait and its dispatch follow what tonic-build writes under `use_arc_self(true)`. The messages
//! are strings, so no protoc is needed.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use futures_util::TryStreamExt;
use shajara::Scope;
use shajara::prelude::*;
use tonic::body::Body;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::codegen::{BoxStream, http};
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};
use tonic::{Code, Request, Response, Status, Streaming};
use tower::service_fn;

use crate::support::*;

type Reply<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
trait Greeter {
    async fn greet(self: Arc<Self>, request: Request<String>) -> Reply<String>;
    async fn watch(self: Arc<Self>, request: Request<String>) -> Reply<BoxStream<String>>;
}

struct Host(Probe);

#[tonic::async_trait]
impl Greeter for Host {
    #[routine]
    async fn greet(self: Arc<Self>, request: Request<String>) -> Reply<String> {
        defer!({
            sleep!(1ms);
            self.0.note("cleanup");
        });
        match request.get_ref().as_str() {
            "" => return Err(Status::invalid_argument("no name")),
            "slow" => self.0.pause("work").await,
            _ => {}
        }
        Ok(Response::new(format!("hello, {}", request.get_ref())))
    }

    #[routine]
    async fn watch(self: Arc<Self>, request: Request<String>) -> Reply<BoxStream<String>> {
        let news = news(self, request.into_inner()).into_stream();
        let news = news.map_err(|error| Status::unavailable(error.to_string()));
        Ok(Response::new(Box::pin(news) as BoxStream<String>))
    }
}

#[routine(yields = String)]
fn news(host: Arc<Host>, name: String) {
    defer!(host.0.note("cleanup"));
    emit!(format!("{name} is here"));
    host.0.pause("stream").await;
}

async fn dispatch(
    host: Arc<Host>,
    request: http::Request<Body>,
) -> Result<http::Response<Body>, Infallible> {
    let mut grpc = tonic::server::Grpc::new(Text);
    let greet = service_fn(|request| host.clone().greet(request));
    let watch = service_fn(|request| host.clone().watch(request));
    Ok(match request.uri().path() {
        "/Greeter/Greet" => grpc.unary(greet, request).await,
        _ => grpc.server_streaming(watch, request).await,
    })
}

async fn call(channel: Channel, method: &str, name: &str) -> Result<Streaming<String>, Status> {
    let mut grpc = tonic::client::Grpc::new(channel);
    grpc.ready().await.unwrap();
    let path = format!("/Greeter/{method}").parse().unwrap();
    let response = grpc.server_streaming(Request::new(name.to_owned()), path, Text);
    Ok(response.await?.into_inner())
}

async fn greet(channel: Channel, name: &str) -> Result<Option<String>, Code> {
    let reply = async { call(channel, "Greet", name).await?.message().await };
    reply.await.map_err(|status| status.code())
}

#[shajara::test(real_clock)]
fn tonic_methods_are_routines_that_the_scope_owns() -> Result<()> {
    let (requests, probe) = (Scope::new(), Probe::default());
    let incoming = TcpIncoming::bind("127.0.0.1:0".parse()?)?;
    let endpoint = Endpoint::from_shared(format!("http://{}", incoming.local_addr()?))?;
    let host = Arc::new(Host(probe.clone()));
    let service = service_fn(move |request| dispatch(host.clone(), request));
    let server = Server::builder().layer(requests.layer());
    daemon!(server.serve_with_incoming(service, incoming));
    let channel = endpoint.timeout(PATIENCE).connect().await?;

    assert_eq!(
        greet(channel.clone(), "ada").await,
        Ok(Some("hello, ada".into()))
    );
    assert_eq!(greet(channel.clone(), "").await, Err(Code::InvalidArgument));
    probe.expect(&["cleanup", "cleanup"]).await;

    let hung_up = spawn!(call(channel.clone(), "Greet", "slow"));
    probe.expect(&["work"]).await;
    hung_up.cancel();
    probe.expect(&["cleanup"]).await;
    until(0, async || requests.len()).await;

    let mut watched = call(channel.clone(), "Watch", "ada").await?;
    assert_eq!(watched.message().await?.unwrap(), "ada is here");
    probe.expect(&["stream"]).await;
    let (reply, ()) = all!(|| Ok(greet(channel.clone(), "slow").await), || {
        probe.expect(&["work"]).await;
        assert_eq!(requests.len(), 2);
        requests.cancel().await
    })?;
    probe.expect(&["cleanup", "cleanup"]).await;
    assert_eq!(reply, Err(Code::Unavailable));
    assert_eq!(
        watched.message().await.unwrap_err().code(),
        Code::Unavailable
    );
    assert_eq!(greet(channel, "ada").await, Err(Code::Unavailable));
    Ok(())
}

struct Text;

impl Codec for Text {
    type Encode = String;
    type Decode = String;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Text {
    type Item = String;
    type Error = Status;

    fn encode(&mut self, text: String, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(text.as_bytes());
        Ok(())
    }
}

impl Decoder for Text {
    type Item = String;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<String>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        Ok(Some(String::from_utf8_lossy(&bytes).into_owned()))
    }
}
