//! A client for a bucket, set up from the environment as Lance would.

use std::sync::Arc;

use anyhow::{Result, bail};
use object_store::{
    ObjectStore,
    azure::{AzureConfigKey, MicrosoftAzureBuilder},
};

use super::{aws::Aws, commits, google, settings};

pub const OF_S3: [&str; 2] = ["s3", commits::SCHEME];
pub const OF_AZURE: [&str; 2] = ["az", "abfss"];

/// On Azure, `bucket` may be `CONTAINER@ACCOUNT`.
pub async fn connect(scheme: &str, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
    Ok(match scheme {
        _ if OF_S3.contains(&scheme) => Arc::new(Aws::get().await.bucket(bucket).await?),
        "gs" => Arc::new(google::bucket(bucket)?),
        _ if OF_AZURE.contains(&scheme) => {
            let configure = |builder: MicrosoftAzureBuilder, (key, value)| builder.with_config(key, value);
            let builder = settings::of::<AzureConfigKey>().into_iter().fold(MicrosoftAzureBuilder::new(), configure);
            let builder = if settings::allows_http() { builder.with_allow_http(true) } else { builder };
            Arc::new(builder.with_url(format!("{scheme}://{bucket}")).with_retry(settings::retry()).build()?)
        }
        _ => bail!("expected a folder, or a URI that starts with s3://, s3+ddb://, gs://, az:// or abfss://"),
    })
}
