//! Models that are reached over HTTP.

use super::answer::{THOUGHTS, answer};
use super::dialect::Dialect;
use super::failure::Fault;
use super::frames::Frames;
use super::request::Writer;
use super::{Answer, Draft, Model, ModelError, Prompt, Show};
use crate::config::{ModelConfig, Provider};
use crate::domain::sha256;
use async_trait::async_trait;
use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent, StreamEnd, ToolChoice};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};

use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// Built on first use, because loading the system's certificates would slow every start.
pub(super) type SharedClient = Arc<OnceLock<Result<Client, String>>>;

pub(super) struct Hosted {
    name: String,
    dialect: Dialect,
    client: SharedClient,
    target: ServiceTarget,
    options: ChatOptions,
    timeout: Duration,
    sees_images: bool,
    caches: bool,
    cannot_reason: AtomicBool,
}

impl Hosted {
    pub fn new(name: &str, config: &ModelConfig, client: SharedClient) -> Self {
        let dialect = Dialect::of(config);
        // The library would send `qwen-max` as `qwen` with maximal reasoning. It gets a name with no such ending
        // to choose its defaults by, and the request gets the real one. Gemini's is in the address.
        let ending = if dialect.format == AdapterKind::Gemini { "" } else { "-as-named" };
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(dialect.base_url(config)),
            // The library insists on a key, which a local server ignores.
            auth: AuthData::from_single(config.api_key.as_ref().map_or("none", |key| key.expose())),
            model: ModelIden::new(dialect.format, format!("{}{ending}", dialect.model)),
        };
        Self {
            name: name.into(),
            client,
            target,
            options: dialect.options(config),
            timeout: config.timeout,
            sees_images: config.images.unwrap_or(dialect.sees_images()),
            caches: config.prompt_caching,
            cannot_reason: (!dialect.may_think()).into(),
            dialect,
        }
    }

    /// What a model cannot do only shows when it refuses. It is then asked again without that.
    async fn negotiate(
        &self,
        prompt: &Prompt<'_>,
        patience: Option<Duration>,
        show: Show<'_>,
    ) -> Result<Answer, ModelError> {
        if prompt.needs_images && !self.sees_images {
            return Err(ModelError::new(Fault::Lasting, "it takes no images. If it does, set `images = true`"));
        }
        let (mut options, latest) = (self.options_for(prompt), prompt.exchanges.len().saturating_sub(1));
        let mut writer = Writer {
            name: &self.name,
            dialect: &self.dialect,
            images_from: if self.sees_images { 0 } else { latest + 1 },
            marks_cache: self.caches && self.dialect.provider == Provider::Anthropic,
        };
        loop {
            let error = match self.stream(writer.request(prompt), options.clone(), patience, show).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let mut shown = prompt.exchanges.iter().enumerate().skip(writer.images_from);
            let first_with_images = shown.find(|(_, exchange)| !exchange.images.is_empty()).map(|(index, _)| index);
            let left_out = match () {
                () if error.is_about_reasoning() && options.capture_reasoning_content.replace(false) == Some(true) => {
                    self.cannot_reason.store(true, Relaxed);
                    continue;
                }
                // An earlier image that it cannot take must not hide the new ones.
                () if let Some(index) =
                    first_with_images.filter(|_| error.is_about_images() && !prompt.needs_images) =>
                {
                    writer.images_from = latest + usize::from(index == latest);
                    "images"
                }
                () if error.is_about_format() && options.response_format.take().is_some() => "the output's schema",
                () => return Err(error),
            };
            tracing::warn!("The model {} refused {left_out}, and is asked again without.", self.name);
        }
    }

    fn options_for(&self, prompt: &Prompt) -> ChatOptions {
        let (mut options, sends_tools) = (self.options.clone(), self.dialect.sends_tools(prompt));
        options.capture_reasoning_content = Some(!self.cannot_reason.load(Relaxed));
        options.tool_choice = (sends_tools && prompt.must_answer).then_some(ToolChoice::None);
        options.response_format = prompt.format.and_then(|schema| self.dialect.native_format(schema, sends_tools));
        if self.caches && self.dialect.provider.is_openai() {
            options.prompt_cache_key = Some(sha256(&prompt.system[..prompt.stable])[..32].into());
        }
        options
    }

    async fn stream(
        &self,
        request: ChatRequest,
        options: ChatOptions,
        patience: Option<Duration>,
        show: Show<'_>,
    ) -> Result<Answer, ModelError> {
        let (format, frames) = (self.dialect.format, Arc::new(Mutex::new(Frames::default())));
        let collector = frames.clone();
        let options = options.with_raw_frame_fn(move |_, frame| locked(&collector).read(format, frame.data));
        let silence = async {
            match patience {
                Some(patience) => tokio::time::sleep(patience).await,
                None => pending().await,
            }
            if locked(&frames).has_begun {
                pending().await
            }
        };
        tokio::select! {
            answer = self.read_answer(request, &options, &frames, show) => answer,
            () = silence => Err(ModelError::new(Fault::Silent, "the model was silent for too long").costing(None)),
        }
    }

    async fn read_answer(
        &self,
        request: ChatRequest,
        options: &ChatOptions,
        frames: &Mutex<Frames>,
        show: Show<'_>,
    ) -> Result<Answer, ModelError> {
        let failure = |error| match locked(frames).refusal.take() {
            Some(refusal) => ModelError::in_stream(&refusal),
            None => ModelError::of(error, self.dialect.provider),
        };
        let client = self.client.get_or_init(build_client).as_ref();
        let client = client.map_err(|cause| ModelError::new(Fault::Lasting, cause))?;
        let mut stream =
            client.exec_chat_stream(self.target.clone(), request, Some(options)).await.map_err(failure)?.stream;
        // The library also ends a stream of the other formats that was cut, but then without a reason.
        let is_whole =
            |end: &StreamEnd| end.captured_stop_reason.is_some() || self.dialect.format == AdapterKind::OpenAI;
        let mut is_thinking = false;
        while let Some(event) = stream.next().await {
            match event.map_err(failure)? {
                ChatStreamEvent::Chunk(chunk) if is_thinking || chunk.content.trim_start().starts_with(THOUGHTS[0]) => {
                    is_thinking = !chunk.content.contains(THOUGHTS[1]);
                }
                ChatStreamEvent::Chunk(chunk) => show(Draft::More(chunk.content)),
                ChatStreamEvent::End(end) if is_whole(&end) => return answer(end, std::mem::take(&mut locked(frames))),
                _ => {}
            }
        }
        if !locked(frames).has_begun {
            let cause =
                "the server's answer was no stream of events. Check `base_url`, and that the server can stream.";
            return Err(ModelError::new(Fault::Temporary, cause));
        }
        Err(ModelError::new(Fault::Temporary, "the model's answer broke off before its end").costing(None))
    }
}

fn locked(frames: &Mutex<Frames>) -> MutexGuard<'_, Frames> {
    frames.lock().unwrap_or_else(PoisonError::into_inner)
}

#[async_trait]
impl Model for Hosted {
    async fn answer(
        &self,
        prompt: &Prompt<'_>,
        patience: Option<Duration>,
        show: Show<'_>,
    ) -> Result<Answer, ModelError> {
        let answer = tokio::time::timeout(self.timeout, self.negotiate(prompt, patience, show)).await;
        answer.map_err(|_| {
            ModelError::new(Fault::Lasting, format!("the model took longer than {:?}", self.timeout)).costing(None)
        })?
    }
}

fn build_client() -> Result<Client, String> {
    let http = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        // A redirect would take a key in a header such as `x-api-key` to another host.
        .redirect(reqwest::redirect::Policy::none())
        .build();
    let http = http.map_err(|error| format!("no HTTP client: {error:?}"))?;
    Client::builder().with_reqwest(http).build().map_err(|error| error.to_string())
}
