use tab_client::{AccountId, Client, Error, SpendOutcome, SpendRequest, Usdc};

/// Buys a URL for at most 0.05 USDC. Calling it again for the same order pays nothing more.
pub async fn buy(client: &Client, tab: AccountId, url: &str, order: &str) -> Result<Option<String>, Error> {
    let request = SpendRequest::new(tab, url).max(Usdc::from_micro(50_000)).idempotency_key(order);
    let reply = client.spend(&request).await?;
    match reply.outcome() {
        SpendOutcome::Paid(paid) => println!("paid {} to {}", paid.amount, paid.seller),
        SpendOutcome::Free => println!("no payment was asked"),
        SpendOutcome::Refused(refused) => println!("{}: {}", refused.rule, refused.guidance),
    }
    println!("{} is left", client.state(tab).await?.available);
    Ok(reply.text())
}
