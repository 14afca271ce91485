//! Maps gRPC method names to [`Rpc`]'s methods.

use std::convert::Infallible;
use std::sync::Arc;

use hyper::body::Incoming;
use prost::Message;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic_prost::ProstCodec;

use crate::rpc::Rpc;
use crate::wire;

/// The largest message that the CLIs allow. A request holds a resource three times over, so a lower
/// limit would let a large resource be created and then never planned or destroyed.
const MAX_MESSAGE: usize = 256 << 20;

type Response = http::Response<tonic::body::Body>;

pub async fn route(
    rpc: Arc<Rpc>,
    shutdown: CancellationToken,
    request: http::Request<Incoming>,
) -> Result<Response, Infallible> {
    let path = request.uri().path().to_owned();
    let rpc = &*rpc;
    Ok(match path.strip_prefix("/tfplugin6.Provider/").unwrap_or(&path) {
        "GetProviderSchema" => unary(request, |()| async { rpc.schema() }).await,
        "GetFunctions" => unary(request, |()| async { rpc.functions() }).await,
        "ValidateProviderConfig" => unary(request, |message| rpc.validate_provider(message)).await,
        "ValidateResourceConfig" => unary(request, |message| rpc.validate_resource(message)).await,
        "ValidateDataResourceConfig" => unary(request, |message| rpc.validate_data(message)).await,
        "ConfigureProvider" => unary(request, |message| rpc.configure(message)).await,
        "UpgradeResourceState" => unary(request, |message| rpc.upgrade(message)).await,
        "ReadResource" => unary(request, |message| rpc.read(message)).await,
        "PlanResourceChange" => unary(request, |message| rpc.plan(message)).await,
        "ApplyResourceChange" => unary(request, |message| rpc.apply(message)).await,
        "ImportResourceState" => unary(request, |message| rpc.import(message)).await,
        "GetResourceIdentitySchemas" => unary(request, |()| async { rpc.identity_schemas() }).await,
        "UpgradeResourceIdentity" => unary(request, |message| rpc.upgrade_identity(message)).await,
        "ValidateListResourceConfig" => unary(request, |()| async {}).await,
        "ListResource" => streamed(request, |message| rpc.list(message)).await,
        "ReadDataSource" => unary(request, |message| rpc.read_data(message)).await,
        "CallFunction" => unary(request, |message| async move { rpc.call(&message) }).await,
        "StopProvider" => unary(request, |()| async { rpc.stop() }).await,
        "/plugin.GRPCController/Shutdown" => unary(request, |()| async { shutdown.cancel() }).await,
        "/grpc.health.v1.Health/Check" => {
            unary(request, |()| async { wire::HealthReply { status: wire::SERVING } }).await
        }
        _ => Status::unimplemented(path).into_http(),
    })
}

async fn unary<Request, Reply, Answer>(
    request: http::Request<Incoming>,
    handler: impl Fn(Request) -> Answer,
) -> Response
where
    Request: Message + Default + 'static,
    Reply: Message + 'static,
    Answer: Future<Output = Reply>,
{
    let service = tower::service_fn(|request: tonic::Request<Request>| {
        let answer = handler(request.into_inner());
        async { Ok::<_, Status>(tonic::Response::new(answer.await)) }
    });
    tonic::server::Grpc::new(ProstCodec::default())
        .max_decoding_message_size(MAX_MESSAGE)
        .max_encoding_message_size(MAX_MESSAGE)
        .unary(service, request)
        .await
}

async fn streamed<Request, Reply, Answer>(
    request: http::Request<Incoming>,
    handler: impl Fn(Request) -> Answer,
) -> Response
where
    Request: Message + Default + 'static,
    Reply: Message + 'static,
    Answer: Future<Output = Vec<Reply>>,
{
    let service = tower::service_fn(|request: tonic::Request<Request>| {
        let answer = handler(request.into_inner());
        async {
            let replies = futures::stream::iter(answer.await.into_iter().map(Ok::<_, Status>));
            Ok::<_, Status>(tonic::Response::new(replies))
        }
    });
    tonic::server::Grpc::new(ProstCodec::default())
        .max_encoding_message_size(MAX_MESSAGE)
        .server_streaming(service, request)
        .await
}
