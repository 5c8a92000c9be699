# Model providers, for the profiles' api.providers. One is in use when the agent's arguments, settings or
# logins name it, or one of its signs shows. A sign in capitals is a variable that is set; any other is
# another name. Without signs, its keys are the signs.
#
#   keys     variables that the agent keeps
#   hosts    admitted under an allow-list; "$NAME." takes a label from that variable
#   files    what the agent's own executable may read, and caches: what it may write

amazon-bedrock: &aws
  signs: [AWS_BEARER_TOKEN_BEDROCK]
  keys: [AWS_BEARER_TOKEN_BEDROCK, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN,
         AWS_SHARED_CREDENTIALS_FILE, AWS_WEB_IDENTITY_TOKEN_FILE, "AWS_CONTAINER_*"]
  # A region starts with two letters. A wider glob would admit the bucket sts.s3.amazonaws.com.
  hosts:
    - "{bedrock,bedrock-runtime,sts,oidc,portal.sso}{,-fips}.[a-z][a-z]-*-[0-9].amazonaws.com"
    - "{bedrock-mantle,aws-external-anthropic}.[a-z][a-z]-*-[0-9].api.aws"
    - sts.amazonaws.com
  files: ["~/.aws/{config,credentials}", "${AWS_SHARED_CREDENTIALS_FILE[@]}"]
  caches: ["~/.aws/{sso,login}/cache/**"]
google-vertex: &vertex
  signs: [google-vertex-anthropic, GOOGLE_VERTEX_PROJECT, GOOGLE_CLOUD_API_KEY]
  keys: [GOOGLE_APPLICATION_CREDENTIALS, GOOGLE_CLOUD_API_KEY, GOOGLE_CLOUD_ACCESS_TOKEN]
  hosts: ["{,*-}aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com", "{oauth2,sts,claude}.googleapis.com"]
  files: ["~/.config/gcloud/application_default_credentials.json", "${GOOGLE_APPLICATION_CREDENTIALS[@]}"]
azure:
  signs: [azure-openai-responses, AZURE_OPENAI_API_KEY, AZURE_RESOURCE_NAME, AZURE_COGNITIVE_SERVICES_API_KEY]
  keys: [AZURE_API_KEY, AZURE_OPENAI_API_KEY, AZURE_COGNITIVE_SERVICES_API_KEY]
  hosts: [$AZURE_RESOURCE_NAME.openai.azure.com, $AZURE_OPENAI_RESOURCE_NAME.openai.azure.com,
          $AZURE_COGNITIVE_SERVICES_RESOURCE_NAME.cognitiveservices.azure.com]

claude/aws: {<<: *aws, signs: [CLAUDE_CODE_USE_BEDROCK, CLAUDE_CODE_USE_MANTLE, CLAUDE_CODE_USE_ANTHROPIC_AWS]}
claude/vertex: {<<: *vertex, signs: [CLAUDE_CODE_USE_VERTEX, CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD]}
claude/foundry:
  signs: [CLAUDE_CODE_USE_FOUNDRY]
  keys: [ANTHROPIC_FOUNDRY_API_KEY, AZURE_CLIENT_SECRET, AZURE_FEDERATED_TOKEN_FILE, "AZURE_CLIENT_CERTIFICATE_*"]
  hosts: [$ANTHROPIC_FOUNDRY_RESOURCE.services.ai.azure.com, login.microsoftonline.com]
gemini/vertex: {<<: *vertex, signs: [vertex-ai, GOOGLE_GENAI_USE_VERTEXAI, GOOGLE_GENAI_USE_GCA]}

# Their keys open more than a model, so a key alone is no sign.
github-copilot:
  signs: [COPILOT_GITHUB_TOKEN]
  keys: [COPILOT_GITHUB_TOKEN]
  hosts: [githubcopilot.com, api.github.com]
huggingface: {signs: [], keys: [HF_TOKEN], hosts: [router.huggingface.co]}
cloudflare-workers-ai: &cloudflare
  signs: []
  keys: [CLOUDFLARE_API_KEY, CLOUDFLARE_API_TOKEN]
  hosts: [api.cloudflare.com, gateway.ai.cloudflare.com]
cloudflare-ai-gateway: *cloudflare

anthropic: {keys: [ANTHROPIC_API_KEY, ANTHROPIC_AUTH_TOKEN], hosts: [api.anthropic.com]}
baseten: {keys: [BASETEN_API_KEY], hosts: [inference.baseten.co]}
cerebras: {keys: [CEREBRAS_API_KEY], hosts: [api.cerebras.ai]}
cohere: {keys: [COHERE_API_KEY], hosts: [api.cohere.com]}
deepinfra: {keys: [DEEPINFRA_API_KEY], hosts: [api.deepinfra.com]}
deepseek: {keys: [DEEPSEEK_API_KEY], hosts: [api.deepseek.com]}
fireworks: {keys: [FIREWORKS_API_KEY], hosts: [api.fireworks.ai]}
google: {keys: [GEMINI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY], hosts: [generativelanguage.googleapis.com]}
groq: {keys: [GROQ_API_KEY], hosts: [api.groq.com]}
kimi-coding: {keys: [KIMI_API_KEY], hosts: [api.kimi.com]}
minimax: {keys: [MINIMAX_API_KEY, MINIMAX_CN_API_KEY], hosts: [api.minimax.io, api.minimaxi.com]}
mistral: {keys: [MISTRAL_API_KEY], hosts: [api.mistral.ai]}
moonshotai: {keys: [MOONSHOT_API_KEY], hosts: [api.moonshot.ai, api.moonshot.cn]}
nvidia: {keys: [NVIDIA_API_KEY], hosts: [integrate.api.nvidia.com]}
openai: {keys: [OPENAI_API_KEY], hosts: [api.openai.com]}
opencode: {keys: [OPENCODE_API_KEY], hosts: [opencode.ai]}
openrouter: {keys: [OPENROUTER_API_KEY], hosts: [openrouter.ai]}
perplexity: {keys: [PERPLEXITY_API_KEY], hosts: [api.perplexity.ai]}
together: {keys: [TOGETHER_API_KEY], hosts: [api.together.ai, api.together.xyz]}
vercel-ai-gateway: {keys: [AI_GATEWAY_API_KEY], hosts: [ai-gateway.vercel.sh]}
xai: {keys: [XAI_API_KEY], hosts: [api.x.ai]}
xiaomi: {keys: [XIAOMI_API_KEY], hosts: [api.xiaomimimo.com]}
zai: {keys: [ZAI_API_KEY, ZHIPU_API_KEY, ZAI_CODING_CN_API_KEY], hosts: [api.z.ai, open.bigmodel.cn]}
