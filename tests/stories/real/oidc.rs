//! Signing in through `oidc-provider`, in Chromium.

use super::chromium::Chromium;
use super::setting;
use crate::support::*;

#[tokio::test]
#[ignore = "needs scripts/test-full"]
async fn a_real_provider_signs_a_reviewer_in_and_not_a_stranger() {
    let settings = format!(
        "[oidc]\nissuer = '{}'\nclient_id = 'countersign'\nclient_secret = 'a secret+of:the client'",
        setting("COUNTERSIGN_TEST_OIDC")
    );
    let story = Story::plan().email().section(&settings).start([]).await;
    for (account, outcome) in
        [("dana", "There are no approvals yet."), ("eve", "Nobody here has your verified email address.")]
    {
        let browser = Chromium::open(&format!("{}/approvals", story.url)).await;
        browser.inspect("sign-in").await;
        browser.press("Continue with").await;
        browser.replaces("login", account).await;
        browser.replaces("password", "any").await;
        browser.press("Sign-in").await;
        browser.press("Continue").await;
        browser.sees(outcome).await;
        // The provider's own pages want a font and an icon.
        browser.close_expecting(&["401", "403", "fonts.", "favicon"]).await;
    }
    story.finish().await;
}
