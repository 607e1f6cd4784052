//! What a test can ask of the stub of an HTTP sink.

use crate::backends::http::stub::script;
use crate::{HttpAnswer, MockEndpoint};

impl MockEndpoint {
    /// Makes the stub of an HTTP sink or of `to_url` give these answers in turn, and then the last one
    /// again. The sink treats each as it does a server's: by its status, its redirect and its limits.
    ///
    /// It takes the place of any [`reply_with`](Self::reply_with).
    pub fn answer_with(&self, answers: impl IntoIterator<Item = HttpAnswer>) {
        self.reply_with(script(answers.into_iter().collect()));
    }
}
