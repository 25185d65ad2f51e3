// Newton's method for z^ROOTS = 1. The head `Fractal` provides `push`.
[vk::constant_id(0)] const int ROOTS = 3;

float2 polar(float radius, float angle) { return radius * float2(cos(angle), sin(angle)); }

[shader("compute")]
[numthreads(8, 8, 1)]
void solve(uint2 pixel : SV_DispatchThreadID)
{
    float2 z = (pixel + 0.5 - push.size / 2) * push.scale;
    float steps = 0;
    for (; steps < 60; ++steps)
    {
        float2 next = ((ROOTS - 1) * z + polar(pow(length(z), 1 - ROOTS), (1 - ROOTS) * atan2(z.y, z.x))) / ROOTS;
        float moved = distance(next, z);
        z = next;
        if (moved < 1e-3)
        {
            steps += log2(log(1e-3) / log(max(moved, 1e-12)));
            break;
        }
    }
    uint root = uint(round(atan2(z.y, z.x) / radians(360) * ROOTS) + ROOTS) % ROOTS;
    push.roots.get()[pixel] = root;
    push.picture.get()[pixel] = float4(push.colors[root] * exp(-0.07 * steps), 1);
}
