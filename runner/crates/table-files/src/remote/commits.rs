//! The DynamoDB table in which the writers of an `s3+ddb://` table commit. It has the last word on the newest version.

use std::env;

use anyhow::{Context, Result, ensure};
use object_store::{
    aws::AwsAuthorizer,
    client::{HttpClient, HttpConnector, ReqwestConnector},
};
use serde_json::{Value, json};

use super::aws::Aws;

pub const SCHEME: &str = "s3+ddb";
pub const PARAMETER: &str = "ddbTableName";

pub struct Commits {
    pub table: String,
    client: HttpClient,
    endpoint: String,
    region: String,
}

impl Commits {
    pub async fn connect(table: &str) -> Result<Self> {
        let aws = Aws::get().await;
        let region = aws.region().await;
        let endpoint =
            env::var("DYNAMODB_ENDPOINT").unwrap_or_else(|_| format!("https://dynamodb.{region}.amazonaws.com"));
        let client = ReqwestConnector::default().connect(&aws.client_options().with_allow_http(true))?;
        Ok(Self { table: table.to_owned(), client, endpoint, region })
    }

    /// The version, and the key of its manifest. `None` if the table at this key has never committed here.
    pub async fn newest(&self, key: &str) -> Result<Option<(u64, String)>> {
        let query = json!({
            "TableName": self.table,
            "KeyConditionExpression": "base_uri = :table",
            "ExpressionAttributeValues": {":table": {"S": key}},
            "ScanIndexForward": false,
            "ConsistentRead": true,
            "Limit": 1,
        });
        let request = http::Request::post(&self.endpoint).header("content-type", "application/x-amz-json-1.0");
        let mut request = request.header("x-amz-target", "DynamoDB_20120810.Query").body(query.to_string().into())?;
        let credential = Aws::get().await.credentials.get_credential().await?;
        AwsAuthorizer::new(&credential, "dynamodb", &self.region).try_authorize(&mut request, None)?;
        let (head, body) = self.client.execute(request).await?.into_parts();
        let reply: Value = serde_json::from_slice(&body.bytes().await?).unwrap_or_default();
        let kind = reply["__type"].as_str().and_then(|name| name.rsplit('#').next()).unwrap_or_default();
        ensure!(head.status.is_success(), "it answered {} {kind}", head.status);
        let newest =
            |item: &Value| Some((item["version"]["N"].as_str()?.parse().ok()?, item["path"]["S"].as_str()?.to_owned()));
        let items = reply["Items"].as_array().context("its answer has no items")?;
        items.first().map(|item| newest(item).context("an item has no `version` and `path`")).transpose()
    }
}
